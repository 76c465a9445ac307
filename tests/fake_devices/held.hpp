#pragma once

#include <string>

#include "tests/fake_devices/fake_devices.hpp"

namespace ibshare::testing {

// All that the daemon may write, as bytes, under names such as "sw-l/1 lanes" and "l01 cc".
using Held = std::map<std::string, mad::Bytes>;

inline Held held_by(const FakeDevices& devices) {
  Held held;
  const Fabric& fabric = devices.fabric;
  for (const PortId id : fabric.ports().ids()) {
    const FakePort& port = devices.ports[id];
    const std::string& description = fabric.node_of(id).description;
    const std::string node = description.substr(0, description.find(' '));
    mad::Bytes& lanes = held[node + "/" + std::to_string(fabric[id].number) + " lanes"];
    for (VlArbTable table : {port.low, port.high}) {
      table.resize(port.entries);
      for (const VlArbEntry entry : table) lanes.insert(lanes.end(), {raw(entry.vl), entry.weight});
    }
    for (const Sl2Vl& map : port.maps) {
      for (const Vl vl : map) lanes.push_back(raw(vl));
    }
    mad::Bytes& limits = held[node + "/" + std::to_string(fabric[id].number) + " limits"];
    for (const std::uint32_t word : port.qos_words) {
      for (const int shift : {24, 16, 8, 0}) limits.push_back(word >> shift & 0xffU);
    }
    if (fabric[id].number != 0) continue;
    const FakeNode& device = devices.nodes[fabric[id].node];
    mad::Bytes& cc = held[node + " cc"] = device.cc_setting;
    for (const mad::Bytes& block : device.cc_table) cc.insert(cc.end(), block.begin(), block.end());
  }
  return held;
}

inline std::vector<std::string> differences(const Held& before, const Held& after) {
  std::vector<std::string> names;
  for (const auto& [name, bytes] : before) {
    if (after.at(name) != bytes) names.push_back(name);
  }
  return names;
}

}  // namespace ibshare::testing
