#pragma once

#include <array>
#include <filesystem>

#include "base/result.hpp"
#include "fabric/inventory.hpp"

// What `ibshare probe --json` prints.
namespace ibshare::formats {

inline constexpr std::string_view probe_format = "ibshare-probe";
inline constexpr int probe_version = 1;

// The keys of a group.
inline constexpr std::array probe_numbers{
    std::pair("lanes_offered", &PortKind::lanes_offered), std::pair("lanes", &PortKind::lanes),
    std::pair("low_entries", &PortKind::low_entries), std::pair("high_entries", &PortKind::high_entries),
    std::pair("cc_table_entries", &PortKind::cc_table_entries)};
inline constexpr std::array probe_flags{std::pair("sl2vl", &PortKind::sl2vl),
                                        std::pair("optimised_sl2vl", &PortKind::optimised_sl2vl),
                                        std::pair("sl2vl_differs_by_input", &PortKind::maps_differ),
                                        std::pair("adaptive_routing", &PortKind::adaptive_routing),
                                        std::pair("cc", &PortKind::cc),
                                        std::pair("vendor_cc", &PortKind::vendor_cc),
                                        std::pair("rate_limiters", &PortKind::rate_limiters),
                                        std::pair("counters", &PortKind::counters),
                                        std::pair("extended_counters", &PortKind::extended_counters),
                                        std::pair("wait_counter", &PortKind::wait_counter),
                                        std::pair("extended_wait", &PortKind::extended_wait),
                                        std::pair("all_ports_select", &PortKind::all_ports_select),
                                        std::pair("per_sl_counters", &PortKind::per_sl_counters)};

// Each GUID once, in order, with its ports like "1-32,40".
std::vector<std::pair<Guid, std::string>> port_ranges(const std::vector<PortKey>& sorted);

// A probe's file laid over a topology, which may have been dumped at another time.
struct ProbedPorts {
  Inventory inventory;
  // Null for ports that carry no tenants. One that the file lacks is like the commonest of its type.
  ByPort<const PortKind*> kinds;
  std::size_t guessed = 0;

  ProbedPorts() = default;
  ProbedPorts(ProbedPorts&&) = default;  // a copy's `kinds` would point into the original
  ProbedPorts& operator=(ProbedPorts&&) = default;
};

// Fails if it is of another fabric.
Result<ProbedPorts> read_probe(const std::filesystem::path& path, const Fabric& fabric);
Result<ProbedPorts> parse_probe(std::string_view text, const std::string& file, const Fabric& fabric);

}  // namespace ibshare::formats
