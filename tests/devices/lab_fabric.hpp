#pragma once

#include "fabric/subnet.hpp"
#include "lab/runner/virtual_transport.hpp"

namespace ibshare::testing {

// The lab's devices behind a transport. Traffic keeps up with the transport's clock.
struct LabFabric {
  explicit LabFabric(const Subnet& subnet, lab::Hardware hardware = {}, lab::Firmware firmware = {})
      : packets(subnet.fabric, subnet.routes, std::move(hardware), 1),
        agents(packets, std::move(firmware), {}, 1),
        transport(packets, agents,
                  [this](TimePoint now) { packets.run_until(lab::picos(now.time_since_epoch())); }) {}

  lab::Engine packets;
  lab::Agents agents;
  lab::VirtualTransport transport;
};

}  // namespace ibshare::testing
