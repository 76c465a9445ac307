#pragma once

#include <optional>
#include <utility>

#include "plan/deployment.hpp"

namespace ibshare::estimate {

// Finds one Deployment's ids in the next: ports by GUID and number, and tenants by name. A port whose link or
// capabilities changed counts as gone, since what was learnt of it no longer holds.
class Renumbering {
 public:
  Renumbering(const Deployment& from, const Deployment& to);

  std::optional<PortId> operator()(PortId port) const;
  std::optional<NodeId> operator()(NodeId node) const;
  std::optional<TenantId> operator()(TenantId tenant) const { return tenants_[tenant]; }
  std::optional<std::pair<PortId, TenantId>> operator()(std::pair<PortId, TenantId> key) const;

  // Gives the entries of maps, sets and lists their new ids, and drops those that have none.
  template <class... Containers>
  void carry(Containers&... containers) const {
    (carry_one(containers), ...);
  }

  const Deployment& before;
  const Deployment& after;

 private:
  template <class Container>
  void carry_one(Container& container) const {
    Container kept;
    for (auto& entry : container) {
      if constexpr (requires { entry.second; }) {
        if (const auto id = (*this)(entry.first)) kept.emplace_hint(kept.end(), *id, std::move(entry.second));
      } else if (const auto id = (*this)(entry)) {
        kept.insert(kept.end(), *id);
      }
    }
    container = std::move(kept);
  }

  template <class T>
  void carry_one(ByPort<T>& values) const {
    ByPort<T> kept(after.subnet.fabric.ports().size());
    for (const PortId port : values.ids()) {
      if (const auto id = (*this)(port)) kept[*id] = values[port];
    }
    values = std::move(kept);
  }

  ByTenant<std::optional<TenantId>> tenants_;
};

}  // namespace ibshare::estimate
