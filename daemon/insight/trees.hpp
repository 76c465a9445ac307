#pragma once

#include "fabric/finding.hpp"
#include "insight/names.hpp"

namespace ibshare::insight {

enum class RootKind : std::uint8_t {
  trunk,          // a full link between switches
  hot_spot,       // a full link to a host
  slow_receiver,  // a link to a host that takes less than it could carry
  sender,         // a host's own link is full
};
inline constexpr std::array<std::string_view, 4> root_kind_names{"trunk", "hot-spot", "slow-receiver",
                                                                 "sender"};

// A contended link and what grows from it.
struct Tree {
  const control::RootReport* root = nullptr;
  RootKind kind{};
  Gbps gbps = 0;
  std::vector<TenantId> causes;   // busiest first, without those that are only around the ones that send
  std::vector<TenantId> victims;  // they wait on a branch, in a lane that a cause also uses

  // Null if the tenant does not cross the root.
  [[nodiscard]] const control::TenantOnLink* share_of(TenantId tenant) const;
};

// Those with victims first, then slow receivers, then the widest and the busiest.
std::vector<Tree> find_trees(const Status& status);

// What the tree is: a note if it is only a full link, else a warning.
Finding root_finding(const Status& status, const Tree& tree);
// For a tree that has victims.
Finding victim_finding(const Status& status, const Tree& tree);

}  // namespace ibshare::insight
