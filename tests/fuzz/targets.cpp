#include "tests/fuzz/targets.hpp"

#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>

#include "formats/forwarding_tables.hpp"
#include "formats/host_list.hpp"
#include "formats/moment.hpp"
#include "formats/node_names.hpp"
#include "formats/pairs_file.hpp"
#include "formats/partitions_file.hpp"
#include "formats/probe_file.hpp"
#include "formats/qos_policy_file.hpp"
#include "formats/text.hpp"
#include "formats/topology_file.hpp"
#include "formats/values.hpp"
#include "formats/virtual_ports.hpp"
#include "policy/members.hpp"
#include "policy/reader.hpp"
#include "routing/fat_tree.hpp"
#include "tables/arbiter_fit.hpp"

namespace ibshare::fuzz {
namespace {

using namespace formats;

// What `ibshare fat-tree --radix 4 --hosts 4` writes; the seeds name its ports.
const Fabric& small_tree() {
  static const Fabric fabric = routing::fat_tree({.radix = 4, .hosts = 4}).value();
  return fabric;
}

// Every refusal says what is wrong and what to do, in text that is safe to print.
template <class T>
bool accepted(const Result<T>& result) {
  if (result) return true;
  const Error& error = result.error();
  assert(!error.what.empty() && !error.remedy.empty() && error.text() == printable(error.text()));
  return false;
}

template <bool (*Parse)(std::string_view)>
bool as_text(std::string_view bytes) {
  const auto text = to_text(std::string(bytes), "input");
  return accepted(text) && Parse(*text);
}

bool topology(std::string_view text) {
  const auto fabric = parse_topology(text, "input");
  if (!accepted(fabric)) return false;
  for (const PortId port : fabric->ports().ids()) {
    const PortId peer = (*fabric)[port].peer;
    assert(peer == no_port || (peer != port && (*fabric)[peer].peer == port));
  }
  const auto again = parse_topology(format_topology(*fabric), "written");
  assert(again && again->ports() == fabric->ports());
  return true;
}

bool forwarding_tables(std::string_view text) {
  const Fabric& fabric = small_tree();
  const auto routes = parse_forwarding_tables(text, "input", fabric);
  if (!accepted(routes)) return false;
  for (const PortId host : fabric.host_ports())
    assert(trace(fabric, *routes, host, Lid{1}).size() <= max_hops);
  assert(parse_forwarding_tables(format_forwarding_tables(fabric, *routes), "written", fabric));
  return true;
}

bool partitions(std::string_view text) {
  const auto found = parse_partitions(text, "input", small_tree());
  if (!accepted(found)) return false;
  for (const auto& [pkey, ports] : *found)
    assert(pkey > 0 && pkey <= 0x7fff && std::ranges::is_sorted(ports));
  return true;
}

bool node_names(std::string_view text) { return accepted(parse_node_names(text, "input")); }

bool pairs(std::string_view text) { return accepted(parse_pairs(text, "input")); }

bool probe(std::string_view text) { return accepted(parse_probe(text, "input", small_tree())); }

bool virtual_ports(std::string_view text) { return accepted(parse_virtual_ports(text, "input")); }

// The daemon reads what it wrote, at every change.
bool qos_policy(std::string_view text) {
  const auto site = parse_site_rules(text, "input");
  if (!accepted(site)) return false;
  const std::vector<PathRule> rules{{"gold", Sl{4}, {Guid{1}, Guid{2}}}};
  const std::string written = format_qos_policy(*site, rules);
  const auto again = parse_site_rules(written, "written");
  assert(again && format_qos_policy(*again, rules) == written);
  return true;
}

bool analyzed(const Result<TypedPort>& typed) {
  if (!accepted(typed)) return false;
  std::array<int, tables::lane_count> sizes{};
  sizes.fill(4122);
  double total = 0;
  for (const auto& lane :
       tables::analyze_arbiter(tables::fit_to_port(*typed, sizes).setup, tables::ArbiterVariant::deficit))
    total += lane.share;
  assert(total == 0 || std::abs(total - 1) < 1e-9);
  return true;
}

bool opensm_options(std::string_view text) {
  const auto options = parse_opensm_options(text, "input");
  if (!accepted(options)) return false;
  const auto edited = parse_opensm_options(with_options(text, {{"qos", "TRUE"}}), "written");
  assert(edited && edited->find("qos")->value == "TRUE");
  return analyzed(port_from_options(*options, "swe", "input"));
}

bool smpquery(std::string_view text) { return analyzed(parse_smpquery(text, "input")); }

bool values(std::string_view text) {
  const auto names = count_host_list(text);
  if (names && *names < 2000) assert(expand_host_list(text)->size() == *names);
  const std::array outcomes{accepted(names),
                            accepted(parse_number(text)),
                            accepted(parse_integer(text, -5, 70000)),
                            accepted(parse_c_number(text)),
                            accepted(parse_bool(text)),
                            accepted(parse_rate(text)),
                            accepted(parse_percentage(text)),
                            accepted(parse_duration(text)),
                            accepted(parse_moment(text, 1.8e9)),
                            accepted(parse_guid(text)),
                            accepted(parse_link_type(text)),
                            accepted(parse_vlarb(text, {})),
                            accepted(parse_sl2vl(text)),
                            accepted(policy::parse_selector(text))};
  return std::ranges::count(outcomes, true) > 0;
}

bool policy_file(std::string_view text) {
  const auto read = policy::parse_policy(text, "input");
  if (!accepted(read)) return false;
  for (const policy::Tenant& tenant : read->tenants) {
    assert(tenant.weight > 0 && tenant.min_share >= 0 && tenant.min_share <= 1);
    // Matching a million names is allowed, but too slow to fuzz.
    for (const policy::Member& member : tenant.members) {
      const policy::Selector selector = policy::parse_selector(member.text).value();
      if (const auto* hosts = std::get_if<policy::HostSelector>(&selector);
          hosts != nullptr && hosts->names > 2000)
        return true;
    }
  }
  const policy::Membership members = policy::match_members(*read, small_tree());
  for (const PortId host : small_tree().host_ports()) assert(!members.tenants[host].empty());
  return true;
}

constexpr std::array all_targets{Target{"topology", as_text<topology>},
                                 Target{"forwarding_tables", as_text<forwarding_tables>},
                                 Target{"partitions", as_text<partitions>},
                                 Target{"node_names", as_text<node_names>},
                                 Target{"pairs", as_text<pairs>},
                                 Target{"probe", as_text<probe>},
                                 Target{"virtual_ports", as_text<virtual_ports>},
                                 Target{"qos_policy", as_text<qos_policy>},
                                 Target{"opensm_options", as_text<opensm_options>},
                                 Target{"smpquery", as_text<smpquery>},
                                 Target{"values", values},
                                 Target{"policy", policy_file}};

}  // namespace

std::span<const Target> targets() { return all_targets; }

}  // namespace ibshare::fuzz
