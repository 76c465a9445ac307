#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "cli/offline_input.hpp"
#include "cli/output.hpp"
#include "formats/host_list.hpp"
#include "formats/text.hpp"
#include "policy/reader.hpp"

namespace ibshare::cli {
namespace {

// With `others` and `unnamed`, each still gets an SL of its own.
constexpr std::size_t most_host_groups = 12;
constexpr std::string_view plain_characters = "abcdefghijklmnopqrstuvwxyz0123456789_.-";

constexpr std::string_view policy_preamble = R"(#
# Each tenant is a guess from names or partitions: merge, split and rename them to match who shares the fabric.
# On a contended link the busy tenants divide it by weight. A tenant may also have
#   min: 30%                 a guarantee on every link that it may cross, or a rate like 20 Gb/s
#   max_per_port: 20 Gb/s    a cap on each of its ports
#   exclude: ["gpu007"]      ports to take out of its members
# 'ibshare members MEMBER' shows what a member matches, and 'man ibshare-policy' has the rest.
version: 1
tenants:
)";

// "gpu" for gpu017.cluster, and "rack-n" for rack3n12.
std::string family_of(std::string_view host) {
  std::string family;
  for (const std::string_view word : formats::split(host.substr(0, host.find('.')), "0123456789_-"))
    family += fmt::format("{}{}", family.empty() ? "" : "-", word);
  return family;
}

// The tenants of a starting policy, as YAML. Every host port is in one.
class Draft {
 public:
  explicit Draft(const OfflineSubnet& subnet)
      : subnet_(subnet), index_(subnet.fabric, subnet.partitions), placed_(subnet.fabric.ports().size()) {}

  std::string tenants() {
    add_partitions();
    add_hosts();
    return text_ + "  # The ports in no tenant, SL 0 and management traffic.\n  default:\n    weight: 1\n";
  }

 private:
  // `members` are YAML.
  void add(std::string name, const std::string& comment, const std::vector<std::string>& members) {
    if (!policy::check_name(name)) name = "tenant";
    for (int twin = 2; !taken_.insert(formats::lower(name)).second; ++twin)
      name = fmt::format("{}-{}", name.substr(0, twin == 2 ? 56 : name.rfind('-')), twin);
    text_ += fmt::format("  # {}\n  {}:\n    weight: 1\n    members:\n", comment, name);
    for (const std::string& member : members) text_ += fmt::format("      - {}\n", member);
    text_ += '\n';
  }

  void add_partitions() {
    for (const auto& [pkey, name] : subnet_.partition_names) {
      const std::string member = fmt::format("pkey:{:#06x}", pkey);
      const std::vector<PortId> ports = index_.find(member)->ports;
      if (pkey == 0x7fff || ports.empty()) continue;
      for (const PortId port : ports) placed_[port] = true;
      add(policy::check_name(name) ? name : fmt::format("pkey-{:04x}", pkey),
          "A partition of " + counted(ports.size(), "port"), {'"' + member + '"'});
    }
  }

  // Not so with the description that an adapter has from its maker, or one that many share.
  static bool names_a_host(const policy::HostIndex::Host& host, std::size_t alike) {
    const auto selector = policy::parse_selector(host.name);
    return alike <= 2 && !host.adapter.ends_with("mellanox technologies") &&
           !host.name.starts_with("localhost") &&
           host.name.find_first_not_of(plain_characters) == std::string::npos && selector &&
           std::holds_alternative<policy::HostSelector>(*selector);
  }

  void add_hosts() {
    const Fabric& fabric = subnet_.fabric;
    std::map<std::string_view, std::set<NodeId>> alike;
    for (const auto& host : index_.hosts()) alike[host.shown].insert(fabric[host.port].node);
    // A name stands for all of a host's ports, so it serves only if each is free and goes by it.
    std::set<std::string_view> unfit;
    for (const auto& host : index_.hosts()) {
      if (placed_[host.port] || !names_a_host(host, alike[host.shown].size())) unfit.insert(host.name);
    }
    std::map<std::string, std::set<std::string>> families;
    std::vector<std::string> unnamed;
    for (const auto& host : index_.hosts()) {
      if (!unfit.contains(host.name)) {
        families[family_of(host.name)].insert(host.name);
      } else if (!placed_[host.port]) {
        unnamed.push_back(fmt::format("\"{}\"  # {}, on {}", to_string(fabric[host.port].guid),
                                      fabric.name(host.port), fabric.name(fabric[host.port].peer)));
      }
    }
    std::vector<std::pair<std::string, std::set<std::string>>> by_size(families.begin(), families.end());
    std::ranges::stable_sort(by_size, std::greater(),
                             [](const auto& family) { return family.second.size(); });
    std::set<std::string> others;
    for (std::size_t rank = 0; rank < by_size.size(); ++rank) {
      auto& [family, hosts] = by_size[rank];
      if (rank < most_host_groups && hosts.size() > 1) {
        add_named(family.empty() ? "hosts" : family, hosts);
      } else {
        others.merge(hosts);
      }
    }
    if (!others.empty()) add_named("others", others);
    if (unnamed.empty()) return;
    add("unnamed",
        counted(unnamed.size(), "port") + " that no host name singles out; --node-name-map can name them",
        unnamed);
  }

  void add_named(const std::string& name, const std::set<std::string>& hosts) {
    std::vector<std::string> lists = formats::fold_host_names(hosts);
    std::size_t ports = 0;
    for (std::string& list : lists) {
      ports += index_.find(list)->ports.size();
      list = fmt::format("\"{}\"", list);
    }
    add(name, fmt::format("{}, {}", counted(hosts.size(), "host"), counted(ports, "port")), lists);
  }

  const OfflineSubnet& subnet_;
  policy::HostIndex index_;
  ByPort<bool> placed_;  // in a partition's tenant
  std::set<std::string> taken_{"default", "null"};
  std::string text_;
};

Result<Exit> run_init(const Arguments& arguments) {
  IBSHARE_TRY(subnet, load_subnet(arguments, true));
  std::string files;
  for (const Option& option : naming_options(true)) {
    if (arguments.has(option.name))
      files += fmt::format(" {} {}", option.name, printable(arguments.text(option.name)));
  }
  fmt::print("# A starting policy for {} and {}. Check it with\n#   ibshare check policy.yaml{}\n{}{}",
             counted(subnet.fabric.switches().size(), "switch", "switches"),
             counted(subnet.fabric.host_ports().size(), "host port"), files, policy_preamble,
             Draft(subnet).tenants());
  return Exit::fine;
}

}  // namespace

const Command init_command{
    "init", "Print a starting policy, with hosts grouped by name and partitions as tenants",
    naming_options(true), run_init, "ibshare init --topology fabric.topo > policy.yaml"};

}  // namespace ibshare::cli
