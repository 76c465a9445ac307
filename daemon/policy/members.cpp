#include "policy/members.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "formats/text.hpp"

namespace ibshare::policy {
namespace {

void sort_unique(std::vector<PortId>& ports) {
  std::ranges::sort(ports);
  ports.erase(std::unique(ports.begin(), ports.end()), ports.end());
}

Listed match_list(const Policy& policy, const Tenant& tenant, const HostIndex& index) {
  constexpr std::size_t most_advised = 3;  // the search for the nearest name takes time
  std::vector<PortId> ports;
  std::vector<Error> warnings;
  std::size_t distinct = 0;
  for (const Member& member : tenant.members) {
    const auto warn = [&](const std::string& what, std::string remedy) {
      warnings.push_back({{policy.file, member.line},
                          fmt::format("member {} of {}{}", formats::quote(member.text), tenant.name, what),
                          std::move(remedy)});
    };
    const auto match = index.find(member.text);
    if (!match) {
      warn(": " + match.error().what, match.error().remedy);
      continue;
    }
    const auto advice = [&] {
      return index.advice(warnings.size() < most_advised ? *match : HostIndex::Match());
    };
    const auto& missing = match->missing.empty() ? match->missing_adapters : match->missing;
    if (match->ports.empty()) {
      warn(" matches no host port", advice());
    } else if (const std::size_t count = missing.size(); count > 0) {
      warn(fmt::format(": no host port matches {}{}", formats::quote(missing[0]),
                       count > 1 ? fmt::format(" and {} more", count - 1) : ""),
           advice());
    }
    ports.insert(ports.end(), match->ports.begin(), match->ports.end());
    // Members that overlap must not add up in memory.
    if (ports.size() > 2 * distinct + 65536) {
      sort_unique(ports);
      distinct = ports.size();
    }
  }
  sort_unique(ports);
  if (!tenant.exclude.empty()) {
    Listed out =
        match_list(policy, {.name = "the exclusions of " + tenant.name, .members = tenant.exclude}, index);
    std::erase_if(ports, [&](PortId port) { return std::ranges::binary_search(out.ports, port); });
    std::ranges::move(out.warnings, std::back_inserter(warnings));
  }
  return {std::move(ports), std::move(warnings)};
}

Listed match_tenant(const Policy& policy, const Tenant& tenant, const HostIndex& index) {
  Listed listed = match_list(policy, tenant, index);
  if (tenant.serves.empty()) return listed;
  Tenant clients{.name = "those that " + tenant.name + " serves", .members = tenant.serves};
  std::erase_if(clients.members, [](const Member& member) { return named_tenant(member.text).has_value(); });
  Listed served = match_list(policy, clients, index);
  listed.served = std::move(served.ports);
  std::ranges::move(served.warnings, std::back_inserter(listed.warnings));
  return listed;
}

// Once every tenant has its ports.
void match_served(const Policy& policy, TenantId id, Membership& members) {
  const Tenant& tenant = policy.tenants[id];
  std::vector<PortId> ports = members.listed[id]->served;
  for (const Member& member : tenant.serves) {
    const auto name = named_tenant(member.text);
    if (!name) continue;
    const auto other = std::ranges::find(policy.tenants, *name, &Tenant::name);
    if (other == policy.tenants.end()) continue;
    std::ranges::copy(members.ports.at(other - policy.tenants.begin()), std::back_inserter(ports));
    sort_unique(ports);
  }
  std::ranges::move(unknown_served(policy, tenant), std::back_inserter(members.warnings));
  if (members.ports[id].empty()) return;
  std::ranges::set_difference(ports, members.ports[id], std::back_inserter(members.served[id]));
  for (const PortId port : members.served[id]) members.services.add(port, id);
}

void warn_of_ports_outside_parent(const Policy& policy, TenantId id, const Fabric& fabric,
                                  Membership& members) {
  const Tenant& tenant = policy.tenants[id];
  if (!tenant.parent || policy.tenants[*tenant.parent].members.empty()) return;
  const auto outside = std::ranges::find_if(members.ports[id], [&](PortId port) {
    return !std::ranges::binary_search(members.ports[*tenant.parent], port);
  });
  if (outside == members.ports[id].end()) return;
  const std::string& parent = policy.tenants[*tenant.parent].name;
  members.warnings.push_back(
      {{policy.file, tenant.line},
       fmt::format("{} has ports that {} does not list, such as {}, and they count as members of both",
                   tenant.name, parent, fabric.name(*outside)),
       fmt::format("add them to {}, or remove them here", parent)});
}

}  // namespace

std::vector<Error> unknown_served(const Policy& policy, const Tenant& tenant) {
  std::vector<Error> warnings;
  for (const Member& member : tenant.serves) {
    const auto name = named_tenant(member.text);
    if (!name || std::ranges::find(policy.tenants, *name, &Tenant::name) != policy.tenants.end()) continue;
    std::vector<std::string_view> names;
    for (const Tenant& other : policy.tenants) names.push_back(other.name);
    const auto near = formats::closest(*name, names);
    warnings.push_back(
        {{policy.file, member.line},
         fmt::format("{} serves {}, and there is no such tenant", tenant.name, formats::quote(*name)),
         near ? fmt::format("did you mean '{}'?", *near) : "check the name, unless it is added later"});
  }
  return warnings;
}

PortTenants::PortTenants(std::size_t ports, std::size_t tenants)
    : tenants_(tenants), lists_(tenants + 1), list_of_(ports) {
  for (std::uint32_t id = 0; id < tenants; ++id) lists_[id + 1] = {TenantId{id}};
}

void PortTenants::add(PortId port, TenantId tenant) {
  std::uint32_t& list = list_of_[port];
  if (list == 0) {
    list = raw(tenant) + 1;
    return;
  }
  if (list <= tenants_) lists_.push_back(lists_[std::exchange(list, lists_.size())]);
  lists_[list].push_back(tenant);
}

Membership match_members(const Policy& policy, const HostIndex& index,
                         ByTenant<std::shared_ptr<const Listed>> known) {
  const Fabric& fabric = index.fabric();
  Membership members{.listed = std::move(known), .tenants = {fabric.ports().size(), policy.tenants.size()}};
  members.listed.resize(policy.tenants.size());
  for (const TenantId id : policy.tenants.ids()) {
    std::shared_ptr<const Listed>& listed = members.listed[id];
    if (!listed) listed = std::make_shared<const Listed>(match_tenant(policy, policy.tenants[id], index));
    members.ports.push_back(listed->ports);
    std::ranges::copy(listed->warnings, std::back_inserter(members.warnings));
    warn_of_ports_outside_parent(policy, id, fabric, members);
  }

  // Children come after their parents, so going backwards finishes each before its parent.
  ByTenant<std::vector<PortId>> nested(policy.tenants.size());
  for (auto number = static_cast<std::uint32_t>(policy.tenants.size()); number-- > 1;) {
    const TenantId id{number};
    std::vector<PortId>& ports = members.ports[id];
    sort_unique(nested[id]);
    if (!nested[id].empty()) {
      ports.insert(ports.end(), nested[id].begin(), nested[id].end());
      sort_unique(ports);
    }
    if (const auto parent = policy.tenants[id].parent)
      nested[*parent].insert(nested[*parent].end(), ports.begin(), ports.end());
  }

  for (const TenantId id : policy.tenants.ids()) {
    for (const PortId port : members.listed[id]->ports) {
      if (!std::ranges::binary_search(nested[id], port)) members.tenants.add(port, id);
    }
  }
  for (const PortId port : index.ports()) {
    if (!members.tenants[port].empty()) continue;
    members.tenants.add(port, default_tenant);
    members.ports[default_tenant].push_back(port);
  }
  members.served.resize(policy.tenants.size());
  members.services = {fabric.ports().size(), policy.tenants.size()};
  for (const TenantId id : policy.tenants.ids()) {
    if (!policy.tenants[id].serves.empty()) match_served(policy, id, members);
    if (id == default_tenant || !members.ports[id].empty()) continue;
    members.warnings.push_back(
        {{policy.file, policy.tenants[id].line},
         fmt::format("tenant {} has NO PORTS, so nothing is enforced for it", policy.tenants[id].name),
         "'ibshare members \"*\"' lists the hosts"});
  }
  return members;
}

}  // namespace ibshare::policy
