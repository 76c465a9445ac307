#include "lab/runner/scenario.hpp"

#include <algorithm>

#include "formats/host_list.hpp"
#include "formats/text.hpp"
#include "formats/values.hpp"

namespace ibshare::lab {
namespace {

Result<NodeId> find_named_node(const Fabric& fabric, std::string_view name) {
  if (const auto guid = formats::parse_guid(name); guid && fabric.find_node(*guid)) {
    return *fabric.find_node(*guid);
  }
  std::vector<NodeId> found;
  for (const NodeId id : fabric.nodes().ids()) {
    if (fabric[id].description == name || fabric[id].host_name() == name) found.push_back(id);
  }
  if (found.size() == 1) return found[0];
  return fail({}, (found.empty() ? "no node is named " : "several nodes are named ") + formats::quote(name),
              "give its whole description, or its GUID, as the topology has it");
}

// A tenant's weight is divided among those of its queue pairs that run beside this group's. The mean is 1.
double queue_pair_weight(const Scenario& scenario, const FlowGroup& group) {
  std::map<std::string, double> weights;
  double all = 0;
  double own = 0;
  for (const FlowGroup& other : scenario.flows) {
    const policy::Tenant* tenant = scenario.tenant_named(other.tenant);
    weights[other.tenant] = tenant != nullptr ? tenant->weight : 1;
    const auto count = static_cast<double>(other.pairs.size() * other.qps);
    const bool beside = other.start < group.stop.value_or(Duration::max()) &&
                        group.start < other.stop.value_or(Duration::max());
    all += count;
    if (other.tenant == group.tenant && beside) own += count;
  }
  double total = 0;
  for (const auto& entry : weights) total += entry.second;
  return weights[group.tenant] / total * all / own;
}

}  // namespace

std::vector<std::string> Scenario::names() const {
  std::vector<std::string> out;
  for (const FlowGroup& group : flows) {
    if (std::ranges::find(out, group.name) == out.end()) out.push_back(group.name);
  }
  return out;
}

std::optional<TenantId> Scenario::find_tenant(std::string_view name) const {
  if (!policy) return std::nullopt;
  for (const TenantId id : policy->tenants.ids()) {
    if (policy->tenants[id].name == name) return id;
  }
  return std::nullopt;
}

const policy::Tenant* Scenario::tenant_named(const std::string& name) const {
  if (const std::optional<TenantId> id = find_tenant(name)) return &policy->tenants[*id];
  const auto later = later_tenants.find(name);
  return later == later_tenants.end() ? nullptr : &later->second;
}

Sl Scenario::unmanaged_sl(const FlowGroup& group) const {
  const policy::Tenant* tenant = tenant_named(group.tenant);
  return group.sl.value_or(tenant != nullptr && !group.path_sl ? tenant->sl.value_or(Sl{0}) : Sl{0});
}

std::vector<Flow> Scenario::expand(const FlowGroup& group, Sl sl) const {
  const std::vector<std::string> all = names();
  const auto meter = static_cast<std::uint32_t>(std::ranges::find(all, group.name) - all.begin());
  const bool weighted = hardware.switches == SwitchKind::telemetry || hardware.switches == SwitchKind::pause;
  const double weight = weighted ? queue_pair_weight(*this, group) : 1;
  std::vector<Flow> out;
  out.reserve(group.pairs.size());
  for (const HostPair& pair : group.pairs) {
    out.push_back({.from = pair.from,
                   .to = pair.to,
                   .sl = sl,
                   .meter = meter,
                   .rate = group.rate,
                   .qps = group.qps,
                   .mtu = group.mtu,
                   .start = picos(group.start),
                   .stop = group.stop ? picos(*group.stop) : never,
                   .on = picos(group.on),
                   .off = picos(group.off),
                   .weight = weight});
  }
  return out;
}

Result<PortId> find_named_port(const Fabric& fabric, std::string_view name) {
  const std::size_t slash = name.rfind('/');
  if (slash == std::string_view::npos) {
    return fail({}, formats::quote(name) + " is not a port", "write NODE/NUMBER, such as leaf3/17");
  }
  IBSHARE_TRY(node, find_named_node(fabric, name.substr(0, slash)));
  IBSHARE_TRY(number, formats::parse_integer(name.substr(slash + 1), 1, fabric[node].port_count));
  const PortId port = fabric.port(node, static_cast<unsigned>(number));
  if (!fabric[port].linked()) return fail({}, formats::quote(name) + " has no cable", "name a linked port");
  return port;
}

Result<std::vector<NodeId>> find_named_nodes(const Fabric& fabric, std::string_view list) {
  if (const auto whole = find_named_node(fabric, list)) return std::vector{*whole};
  IBSHARE_TRY(names, formats::expand_host_list(list));
  std::vector<NodeId> out;
  for (const std::string& name : names) {
    IBSHARE_TRY(node, find_named_node(fabric, name));
    out.push_back(node);
  }
  return out;
}

}  // namespace ibshare::lab
