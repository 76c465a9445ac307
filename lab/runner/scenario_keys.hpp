#pragma once

#include "formats/values.hpp"
#include "formats/yaml.hpp"
#include "lab/runner/scenario.hpp"
#include "policy/members.hpp"

// Shared by the files that read a scenario's sections.
namespace ibshare::lab {

// Sets `target` from the key, if the map has it.
template <class T, class Parser, class... Arguments>
Result<> read_key(const formats::YamlNode& map, std::string_view key, T& target, Parser parse,
                  Arguments... arguments) {
  if (const auto node = map.find(key)) {
    IBSHARE_TRY(value, node->as(parse, arguments...));
    target = static_cast<T>(value);
  }
  return {};
}

// At most an hour, which keeps sums of times far from the end of the engine's clock.
Result<Duration> parse_span(std::string_view text);
// At least 1 Mb/s.
Result<Gbps> parse_flow_rate(std::string_view text);
// Host ports, named as a policy's members are, in the order written.
Result<std::vector<PortId>> read_hosts(const formats::YamlNode& node, const policy::HostIndex& hosts);

struct GivenPolicy {
  formats::YamlNode root;
  policy::Policy policy;
  intent::PolicySource source;
};
// Written in place, or as a path from that folder.
Result<GivenPolicy> read_given_policy(const formats::YamlNode& node, const std::filesystem::path& folder);

// After the fabric, the clock and the policy.
Result<> read_events(const formats::YamlNode& list, const std::filesystem::path& folder, Scenario& scenario);
Result<> read_hardware(const formats::YamlNode& node, const policy::HostIndex& hosts, Scenario& scenario);
Result<> read_faults(const formats::YamlNode& node, Scenario& scenario);

}  // namespace ibshare::lab
