#include "tests/acceptance/random_scenario.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "lab/engine/random.hpp"
#include "routing/fat_tree.hpp"
#include "tests/support/fabrics.hpp"

namespace ibshare::testing {
namespace {

class Generator {
 public:
  Generator(Shape shape, std::uint64_t seed) : shape_(shape), random_(seed * 4 + raw(shape)) {
    scenario_.file = fmt::format("random scenario {}", seed);
    scenario_.seed = seed;
    scenario_.duration = last_period * scenario_.period;
    scenario_.hardware.lanes = 1 << pick(0, 3);
    scenario_.hardware.arbiter = static_cast<lab::ArbiterKind>(pick(0, 1));
    scenario_.hardware.cct = static_cast<lab::CctKind>(pick(0, 1));
  }

  lab::Scenario run() && {
    // A tree has a dozen full links, each of which costs as much to simulate as the others' one.
    const bool tree = shape_ == Shape::fat_tree || shape_ == Shape::all_to_all;
    constexpr std::array speeds{Speed::qdr, Speed::fdr, Speed::edr, Speed::hdr, Speed::ndr};
    link_ = {4, speeds[static_cast<std::size_t>(pick(0, tree ? 2 : 4))]};
    choose_tenants(pick(2, tree ? 12 : 24));
    if (tree) {
      cable_tree();
    } else {
      cable_two_switches();
    }
    scenario_.policy_source = {scenario_.file, policy_text()};
    return std::move(scenario_);
  }

 private:
  int pick(int low, int high) { return low + static_cast<int>(random_.below(high - low + 1)); }

  void choose_tenants(int count) {
    policy::Policy& policy = scenario_.policy.emplace();
    const int guaranteed = std::min(count, pick(0, 3));
    const int first_guaranteed = pick(0, count - guaranteed);
    const int heaviest = 1 << pick(1, 4);
    for (int i = 0; i < count; ++i) {
      policy.tenants.push_back({.name = fmt::format("t{}", i + 1),
                                .weight = static_cast<double>(pick(1, heaviest)),
                                .min_share = i >= first_guaranteed && i < first_guaranteed + guaranteed
                                                 ? pick(5, 60 / guaranteed) / 100.0
                                                 : 0});
      senders_.push_back(pick(1, 8));
    }
  }

  [[nodiscard]] std::string policy_text() const {
    std::string text = "tenants:\n";
    for (const policy::Tenant& tenant : scenario_.policy->tenants | std::views::drop(1)) {
      text += fmt::format("  {}:\n    weight: {}\n    members:\n", tenant.name, tenant.weight);
      for (const policy::Member& member : tenant.members) text += fmt::format("      - {}\n", member.text);
      if (tenant.min_share > 0) text += fmt::format("    min: {:.0f}%\n", tenant.min_share * 100);
    }
    return text;
  }

  void add_sender(std::size_t index, PortId from, const std::vector<PortId>& to) {
    policy::Tenant& tenant = scenario_.policy->tenants[static_cast<TenantId>(index + 1)];
    lab::FlowGroup group{.name = fmt::format("{}-{}", tenant.name, raw(from)), .tenant = tenant.name};
    for (const PortId port : to) group.pairs.push_back({from, port});
    // The first tenant is a newcomer, the second is there all along, and of the rest a third changes.
    if (index % 6 == 0) group.start = change_at * scenario_.period;
    if (index % 6 == 3) group.stop = change_at * scenario_.period;
    scenario_.flows.push_back(std::move(group));
    tenant.members.push_back({to_string(scenario_.fabric[from].guid)});
    for (const PortId port : to) tenant.members.push_back({to_string(scenario_.fabric[port].guid)});
  }

  // Across a trunk each sender has a receiver of its own. In an incast all send to one host from both sides.
  void cable_two_switches() {
    FabricBuilder builder;
    const NodeId left = builder.add_switch("left", 200);
    const NodeId right = builder.add_switch("right", 200);
    builder.link(left, right, link_);
    const PortId server = builder.add_host("server", right, link_);
    std::vector<std::tuple<std::size_t, PortId, PortId>> pairs;
    for (std::size_t tenant = 0; tenant < senders_.size(); ++tenant) {
      for (int i = 0; i < senders_[tenant]; ++i) {
        const bool incast = shape_ == Shape::incast;
        const std::string name = std::to_string(pairs.size());
        const PortId from = builder.add_host("s" + name, incast && pick(0, 1) == 0 ? right : left, link_);
        pairs.emplace_back(tenant, from, incast ? server : builder.add_host("r" + name, right, link_));
      }
    }
    scenario_.fabric = std::move(builder.fabric);
    for (const auto& [tenant, from, to] : pairs) add_sender(tenant, from, {to});
  }

  // Hosts are dealt to tenants at random. Each sends to the tenant's next one, or to all its others.
  void cable_tree() {
    int hosts = 0;
    for (const int count : senders_) hosts += std::max(count, 2);
    const double taper = pick(0, 1) == 0 && hosts <= 36 ? 3 : 7;
    scenario_.fabric =
        routing::fat_tree(
            {.levels = 2, .radix = 16, .taper = taper, .hosts = std::max(hosts, 24), .link = link_})
            .value();
    std::vector<PortId> free = scenario_.fabric.host_ports();
    for (std::size_t tenant = 0; tenant < senders_.size(); ++tenant) {
      std::vector<PortId> own;
      while (std::ssize(own) < std::max(senders_[tenant], 2)) {
        const auto chosen = free.begin() + pick(0, static_cast<int>(free.size()) - 1);
        own.push_back(*chosen);
        free.erase(chosen);
      }
      for (int i = 0; i < senders_[tenant]; ++i) {
        add_sender(tenant, own[0],
                   {own.begin() + 1, shape_ == Shape::all_to_all ? own.end() : own.begin() + 2});
        std::ranges::rotate(own, own.begin() + 1);
      }
    }
  }

  Shape shape_;
  lab::Random random_;
  lab::Scenario scenario_;
  LinkType link_;
  std::vector<int> senders_;  // by tenant
};

}  // namespace

lab::Scenario random_scenario(Shape shape, std::uint64_t seed) { return Generator(shape, seed).run(); }

}  // namespace ibshare::testing
