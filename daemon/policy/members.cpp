#include "policy/members.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "formats/host_list.hpp"
#include "formats/text.hpp"

namespace ibshare::policy {
namespace {

bool glob_matches(const std::string& pattern, const std::string& name) {
  return has_wildcard(pattern) ? fnmatch(pattern.c_str(), name.c_str(), FNM_NOESCAPE) == 0 : pattern == name;
}

// Any name that matches holds this, and looking for it is far quicker than matching.
std::string_view longest_literal(std::string_view pattern) {
  const auto pieces = formats::split(pattern, "*?");
  return pieces.empty() ? "" : *std::ranges::max_element(pieces, {}, &std::string_view::size);
}

void sort_unique(std::vector<PortId>& ports) {
  std::ranges::sort(ports);
  ports.erase(std::unique(ports.begin(), ports.end()), ports.end());
}

Listed match_list(const Policy& policy, const Tenant& tenant, const HostIndex& index) {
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
    if (match->ports.empty()) {
      warn(" matches no host port", "check the spelling, unless it is down");
    } else if (const std::size_t count = match->missing.size(); count > 0) {
      warn(fmt::format(": no host port matches {}{}", formats::quote(match->missing[0]),
                       count > 1 ? fmt::format(" and {} more", count - 1) : ""),
           "check the range, unless they are down");
    }
    ports.insert(ports.end(), match->ports.begin(), match->ports.end());
    // Members that overlap must not add up in memory.
    if (ports.size() > 2 * distinct + 65536) {
      sort_unique(ports);
      distinct = ports.size();
    }
  }
  sort_unique(ports);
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
    if (const auto other = std::ranges::find(policy.tenants, *name, &Tenant::name);
        other != policy.tenants.end()) {
      std::ranges::copy(members.ports.at(other - policy.tenants.begin()), std::back_inserter(ports));
      sort_unique(ports);
      continue;
    }
    std::vector<std::string_view> names;
    for (const Tenant& other : policy.tenants) names.push_back(other.name);
    const auto near = formats::closest(*name, names);
    members.warnings.push_back(
        {{policy.file, member.line},
         fmt::format("{} serves {}, and there is no such tenant", tenant.name, formats::quote(*name)),
         near ? fmt::format("did you mean '{}'?", *near) : "check the name, unless it is added later"});
  }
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

HostIndex::HostIndex(const Fabric& fabric, const Partitions& partitions, const OtherNames& names)
    : fabric_(fabric),
      partitions_(partitions),
      ports_(fabric.host_ports()),
      virtual_ports_(names.virtual_ports) {
  for (const PortId port : ports_) {
    const Node& node = fabric.node_of(port);
    formats::Scanner description(node.description);
    std::string_view name = description.word();
    std::string_view adapter = description.rest();
    if (const auto entry = names.nodes.find(node.guid); entry != names.nodes.end()) {
      formats::Scanner mapped(entry->second);
      name = mapped.word();
      if (!mapped.rest().empty()) adapter = mapped.rest();
    }
    hosts_.push_back({formats::lower(name), formats::lower(adapter), port});
    by_guid_.emplace(fabric[port].guid, port);
    if (node.guid != fabric[port].guid) by_guid_.emplace(node.guid, port);
  }
  std::ranges::sort(hosts_, {},
                    [](const Host& host) { return std::tie(host.name, host.adapter, host.port); });
}

Result<HostIndex::Match> HostIndex::find(std::string_view member) const {
  IBSHARE_TRY(selector, parse_selector(member));
  if (const auto* hosts = std::get_if<HostSelector>(&selector)) return find_hosts(*hosts);
  Match match;
  if (auto* guid = std::get_if<Guid>(&selector)) {
    if (virtual_ports_ && virtual_ports_->contains(*guid) && !by_guid_.contains(*guid))
      *guid = virtual_ports_->at(*guid);
    for (auto [entry, end] = by_guid_.equal_range(*guid); entry != end; ++entry)
      match.ports.push_back(entry->second);
    // Many adapters give port 1 the node's GUID. Then it means that port, as it does to OpenSM.
    const auto is_other = [&](PortId port) { return fabric_[port].guid != *guid; };
    if (!std::ranges::all_of(match.ports, is_other)) std::erase_if(match.ports, is_other);
    std::ranges::sort(match.ports);
  } else if (const auto found = partitions_.find(std::get<PartitionSelector>(selector).pkey);
             found != partitions_.end()) {
    std::ranges::copy_if(found->second, std::back_inserter(match.ports),
                         [&](PortId port) { return fabric_.is_host_port(port); });
  }
  return match;
}

Result<HostIndex::Match> HostIndex::find_hosts(const HostSelector& selector) const {
  IBSHARE_TRY(names, formats::expand_host_list(selector.hosts));
  IBSHARE_TRY(adapters, formats::expand_host_list(selector.adapters.empty() ? "*" : selector.adapters));
  const auto wanted = [&](const Host& host) {
    if (selector.port != 0 && selector.port != fabric_[host.port].number) return false;
    return selector.adapters.empty() || std::ranges::any_of(adapters, [&](const std::string& pattern) {
             return glob_matches(pattern, host.adapter) ||
                    glob_matches(pattern, host.adapter.substr(0, host.adapter.find(' ')));
           });
  };
  Match match;
  for (std::string& name : names) {
    // Only hosts that share the text before the first wildcard can match.
    const std::string_view prefix = std::string_view(name).substr(0, name.find_first_of("*?"));
    const bool exact = prefix.size() == name.size();
    const std::string_view literal = exact ? prefix : longest_literal(name);
    const std::size_t before = match.ports.size();
    auto host = std::ranges::partition_point(hosts_, [&](const Host& other) { return other.name < prefix; });
    for (; host != hosts_.end() && (exact ? host->name == name : host->name.starts_with(prefix)); ++host) {
      if (host->name.find(literal) == std::string::npos) continue;
      if ((exact || glob_matches(name, host->name)) && wanted(*host)) match.ports.push_back(host->port);
    }
    if (match.ports.size() == before) match.missing.push_back(std::move(name));
    if (match.ports.size() > 2 * hosts_.size() + formats::max_host_list_names) sort_unique(match.ports);
  }
  return match;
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
         "compare its members with the names that ibhosts prints"});
  }
  return members;
}

}  // namespace ibshare::policy
