#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "fabric/subnet.hpp"
#include "intent/intent.hpp"
#include "lab/agents/firmware.hpp"
#include "lab/engine/hardware.hpp"
#include "policy/policy.hpp"

namespace ibshare::lab {

struct HostPair {
  PortId from{};
  PortId to{};
};

// One entry of a scenario's `flows`.
struct FlowGroup {
  std::string name;  // equal names add up
  std::string tenant;
  std::vector<HostPair> pairs;
  Gbps rate = 0;  // of each pair; 0 is unlimited
  Duration start{};
  std::optional<Duration> stop;
  Duration on{};  // with `off`: sends and rests in turn
  Duration off{};
  std::optional<Sl> sl;  // else the tenant's
  bool path_sl = false;  // each pair's is that of a path record between its ends
  int qps = 1;
  int mtu = max_mtu_bytes;
};

// A range for the mean rate of one name, or of all together, over a window.
struct Expectation {
  Duration from{};
  Duration to{};
  std::optional<std::string> name;
  Gbps least = 0;
  Gbps most = 0;
};

struct Unlink {
  PortId port{};
};
struct Restart {};

// One entry of a scenario's `events`.
struct Cue {
  Duration at{};
  Location where;
  std::string label;  // "add_tenant job1"
  std::variant<intent::Change, Unlink, Restart> action;
};

struct Scenario {
  std::string file;  // for messages
  Fabric fabric;     // every switch and linked end port has a LID
  Routes routes;     // if empty, balanced shortest paths
  Partitions partitions;
  std::bitset<sl_count> site_sls;
  std::string virtual_ports;  // the text of opensm-virtualization.dump, if the daemon is to have one
  Hardware hardware;
  Firmware firmware;
  Faults faults;
  Duration period = std::chrono::milliseconds(20);
  Duration duration = std::chrono::milliseconds(400);
  std::uint64_t seed = 1;
  std::optional<policy::Policy> policy;
  std::string policy_text;  // as a file of its own, for a live lab's daemon
  intent::PolicySource
      policy_source;        // what `run` gives the daemon: the same, on the lines where it was written
  std::vector<Cue> events;  // in order of time
  std::map<std::string, policy::Tenant> later_tenants;  // as the events first name them
  std::vector<FlowGroup> flows;
  std::vector<Expectation> expect;

  // Of the flows, each once, in order of first use.
  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] std::optional<TenantId> find_tenant(std::string_view name) const;
  // Of the policy or of an event; else null.
  [[nodiscard]] const policy::Tenant* tenant_named(const std::string& name) const;
  // What a flow sends on when no controller has assigned SLs: its own, its tenant's pin, or SL0.
  [[nodiscard]] Sl unmanaged_sl(const FlowGroup& group) const;
  // A group as the engine takes it, one flow a pair, metered under the index of its name.
  [[nodiscard]] std::vector<Flow> expand(const FlowGroup& group, Sl sl) const;
};

Result<Scenario> read_scenario(const std::filesystem::path& path);
// As if the text stood in that file.
Result<Scenario> parse_scenario(std::string_view text, const std::filesystem::path& path);

// The port that "leaf3/17" or "gpu01/1" names.
Result<PortId> find_named_port(const Fabric& fabric, std::string_view name);
// The nodes of a host list, by description, by its first word, or by GUID. Each name must match one node.
Result<std::vector<NodeId>> find_named_nodes(const Fabric& fabric, std::string_view list);

}  // namespace ibshare::lab
