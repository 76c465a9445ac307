#pragma once

#include <cstdint>
#include <optional>

#include "discover/manager.hpp"
#include "fabric/subnet.hpp"
#include "mad/engine.hpp"
#include "mad/umad_transport.hpp"

namespace ibshare::discover {

// A subnet as it can be seen from outside its subnet manager.
struct Discovery {
  Fabric fabric;
  Routes routes;
  Partitions partitions;
  ByPort<std::vector<std::uint16_t>> first_pkeys;  // each end port's first P_Key block
  std::optional<Manager> manager;                  // the one that the local port obeys, if it answers
  std::size_t unanswered = 0;                      // tables that could not be read; discover again later
};

// Walks the subnet with libibnetdisc, or by the manager's cache where M_Keys differ, then reads forwarding
// and P_Key tables through the engine, which must run on this transport with Class::subnet. The transport is
// closed during the walk. Gets only.
Result<Discovery> discover(mad::UmadTransport& transport, mad::Engine& engine);

// Tells cheaply whether a discovery is out of date.
class ChangeDetector {
 public:
  // The discovery must outlive the detector.
  ChangeDetector(mad::Engine& engine, const Discovery& known) : engine_(engine), known_(known) {}

  // Reads the next slice of port states, forwarding tables and P_Key tables. True from the first difference
  // on.
  bool poll(std::size_t mads = 256);
  // Some LID now belongs to another device. One MAD for each.
  bool addresses_moved();

 private:
  std::size_t check_port(PortId port);
  void check_routes(NodeId node);
  void check_partitions(PortId port);

  mad::Engine& engine_;
  const Discovery& known_;
  std::uint32_t next_port_ = 0;
  std::uint32_t round_ = 0;
  bool changed_ = false;
};

}  // namespace ibshare::discover
