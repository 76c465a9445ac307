#pragma once

#include "lab/agents/agents.hpp"
#include "lab/agents/request.hpp"

namespace ibshare::lab {

// The subnet management attributes that bear on traffic.
class SubnetAgent {
 public:
  SubnetAgent(Engine& engine, const Firmware& firmware)
      : engine_(engine), fabric_(engine.fabric()), firmware_(firmware) {}

  MadStatus answer(Request& request);
  // See Agents::mirror().
  void mirror(Request& request, Request& reply);

 private:
  // The port that a number in an attribute modifier means, or no_port.
  [[nodiscard]] PortId numbered(const Request& request, unsigned number) const;
  void describe_link(PortId port, ib_port_info_t& info) const;

  MadStatus node_info(Request& request) const;
  MadStatus switch_info(Request& request) const;
  MadStatus port_info(Request& request);
  MadStatus arbitration(Request& request);
  MadStatus lane_map(Request& request);
  MadStatus forwarding(Request& request);
  MadStatus vendor_capabilities(Request& request) const;
  MadStatus rate_limits(Request& request);

  Engine& engine_;
  const Fabric& fabric_;
  const Firmware& firmware_;
  std::map<PortId, std::array<ib_net32_t, sl_count>> qos_config_;
};

}  // namespace ibshare::lab
