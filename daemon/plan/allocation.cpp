#include "plan/allocation.hpp"

#include <algorithm>
#include <cmath>

namespace ibshare::plan {
namespace {

// A pass settles at least the tightest open link, and in practice most of them.
constexpr int most_passes = 400;
// Rarely, tenants with several senders push each other round in a cycle, which smaller steps break.
constexpr int undamped_passes = 40;
constexpr double settled = 1e-7;

struct LinkDivision {
  struct User {
    std::size_t sender;
    std::size_t use;
    ShareTree::Index part;
  };
  TenantTree tree;
  std::vector<User> users;
  bool stale = true;
};

class Allocator {
 public:
  Allocator(const policy::Policy& policy, std::span<const SharedLink> links, std::span<const Sender> senders)
      : links_(links), senders_(senders) {
    for (const SharedLink& link : links) divisions_.push_back({TenantTree(policy, link.guarantees)});
    for (std::size_t index = 0; index < senders.size(); ++index) {
      const Sender& sender = senders[index];
      grants_.push_back({.rate = sender.demand, .offers = std::vector<Gbps>(sender.uses.size())});
      for (std::size_t use = 0; use < sender.uses.size(); ++use) {
        LinkDivision& division = divisions_[sender.uses[use].link];
        // Weighting by the fraction gives a tenant's senders equal rates, not equal parts of this link.
        const Stake stake{.weight = sender.uses[use].fraction};
        division.users.push_back(
            {index, use, division.tree.shares.add(division.tree.own(sender.tenant), stake)});
      }
    }
  }

  std::vector<Grant> run() && {
    for (int pass = 0; pass < most_passes && std::ranges::any_of(divisions_, &LinkDivision::stale); ++pass) {
      damped_ = pass >= undamped_passes;
      for (std::size_t link = 0; link < links_.size(); ++link) {
        if (divisions_[link].stale) divide(link);
      }
    }
    return std::move(grants_);
  }

 private:
  // A sender asks its bottleneck for all that it wants, and every other link for what the bottleneck gave.
  [[nodiscard]] Gbps asked_of(std::size_t link, std::size_t sender) const {
    return grants_[sender].bottleneck == link ? senders_[sender].demand : grants_[sender].rate;
  }

  void divide(std::size_t link) {
    LinkDivision& division = divisions_[link];
    ShareTree& shares = division.tree.shares;
    division.stale = false;
    for (const auto& user : division.users) {
      shares.set_demand(user.part, asked_of(link, user.sender) * shares[user.part].stake.weight);
    }
    shares.divide(links_[link].capacity);
    for (const auto& user : division.users) {
      const ShareTree::Part& part = shares[user.part];
      const Gbps asked = asked_of(link, user.sender);
      const Gbps given = part.share / part.stake.weight;
      Grant& grant = grants_[user.sender];
      grant.offers[user.use] = part.offer / part.stake.weight;
      if (given < asked * (1 - settled)) {
        move(user.sender, given, link);
      } else if (grant.bottleneck == link) {
        move(user.sender, asked, std::nullopt);
      }
    }
    // Only a damped step leaves work on its own link.
    division.stale &= damped_;
  }

  void move(std::size_t sender, Gbps rate, std::optional<std::size_t> bottleneck) {
    Grant& grant = grants_[sender];
    if (grant.bottleneck == bottleneck && std::abs(rate - grant.rate) <= settled * rate) return;
    grant.rate = damped_ && bottleneck ? (grant.rate + rate) / 2 : rate;
    grant.bottleneck = bottleneck;
    for (const Sender::Use& use : senders_[sender].uses) divisions_[use.link].stale = true;
  }

  std::span<const SharedLink> links_;
  std::span<const Sender> senders_;
  std::vector<LinkDivision> divisions_;
  std::vector<Grant> grants_;
  bool damped_ = false;
};

}  // namespace

std::vector<Grant> allocate(const policy::Policy& policy, std::span<const SharedLink> links,
                            std::span<const Sender> senders) {
  return Allocator(policy, links, senders).run();
}

}  // namespace ibshare::plan
