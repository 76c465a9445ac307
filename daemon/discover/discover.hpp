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

// Walks the subnet with libibnetdisc, then reads forwarding and P_Key tables through the engine, which must
// run on this transport with Class::subnet. The transport is closed during the walk. Gets only.
Result<Discovery> discover(mad::UmadTransport& transport, mad::Engine& engine);

enum class SubnetChange : std::uint8_t {
  none,
  topology,  // links, addresses, routes or partitions: discover again
  manager,   // another manager, or the same one restarted: also Prober::forget and Writer::invalidate_all
};

// Tells cheaply whether a discovery is out of date. Each poll asks the manager, and reads the next slice of
// port states, forwarding tables and P_Key tables.
class ChangeDetector {
 public:
  // The discovery must outlive the detector.
  ChangeDetector(mad::Engine& engine, const Discovery& known, Guid local_port);

  SubnetChange poll(std::size_t mads = 256);

 private:
  bool manager_changed();
  std::size_t check_port(PortId port);
  void check_routes(NodeId node);
  void check_partitions(PortId port);

  mad::Engine& engine_;
  const Discovery& known_;
  PortId local_ = no_port;
  std::optional<std::uint32_t> activity_;
  std::uint32_t next_port_ = 0;
  std::uint32_t round_ = 0;
  bool changed_ = false;
};

}  // namespace ibshare::discover
