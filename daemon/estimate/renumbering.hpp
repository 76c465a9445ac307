#pragma once

#include <map>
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
  void carry_one(Container& ids) const {
    Container kept;
    for (const auto old : ids) {
      if (const auto id = (*this)(old)) kept.insert(kept.end(), *id);
    }
    ids = std::move(kept);
  }

  template <class Id, class T>
  void carry_one(std::map<Id, T>& map) const {
    for (auto old = std::exchange(map, {}); !old.empty();) {
      auto entry = old.extract(old.begin());
      const std::optional<Id> id = (*this)(entry.key());
      if (!id) continue;
      entry.key() = *id;
      map.insert(map.end(), std::move(entry));
    }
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
