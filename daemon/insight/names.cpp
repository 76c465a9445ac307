#include "insight/names.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace ibshare::insight {

std::string node_name(const Node& node) {
  return node.description.empty() ? to_string(node.guid) : printable(node.description);
}

std::string link_name(const Fabric& fabric, PortId port) {
  if (!fabric[port].linked()) return fabric.name(port);
  return fabric.name(port) + " -> " + node_name(fabric.node_of(fabric[port].peer));
}

std::string rate_text(estimate::Range range) {
  const std::optional<Gbps> figure = range.figure();
  return figure ? fmt::format("{:.1f}", *figure) : fmt::format("{:.1f} to {:.1f}", range.least, range.most);
}

std::string some_tenants(const Status& status, std::span<const TenantId> tenants) {
  return name_a_few(tenants, [&](TenantId tenant) { return printable(status.name(tenant)); });
}

}  // namespace ibshare::insight
