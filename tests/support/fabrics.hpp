#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "fabric/subnet.hpp"

namespace ibshare::testing {

inline constexpr LinkType edr{4, Speed::edr};

// Builds small fabrics by name, giving out GUIDs, LIDs and port numbers in order.
class FabricBuilder {
 public:
  NodeId add_switch(const std::string& name, std::uint8_t ports = 40);
  PortId add_host(const std::string& name, NodeId leaf, LinkType link = edr);
  // Returns a's end.
  PortId link(NodeId a, NodeId b, LinkType link = edr);
  // With shortest-path routes, and the same capabilities on every port.
  [[nodiscard]] Subnet subnet(int lanes = 4, bool cc = true) const;

  Fabric fabric;

 private:
  [[nodiscard]] PortId free_port(NodeId node) const;
};

// Hosts l01.. on sw-l and r01.. on sw-r, joined by one trunk on port 1 of both. All EDR.
Subnet dumbbell(int hosts_per_side, int lanes = 4, bool cc = true);

// Port 1 of the node whose description starts with this word.
PortId port_of(const Fabric& fabric, std::string_view name);

// A path under the checkout's root.
std::filesystem::path source_path(std::string_view relative);
// One of the operators' files beside the checkout. Tests skip where it does not exist.
std::filesystem::path real_file(std::string_view relative);

}  // namespace ibshare::testing
