#pragma once

#include <memory>
#include <optional>
#include <span>

#include "lab/engine/switch_model.hpp"

namespace ibshare::lab {

// The queue pairs of one flow.
struct FlowHandle {
  std::uint32_t first = 0;
  std::uint32_t count = 0;
};

// A fabric, packet by packet. The same calls with the same seed give the same run. Ports start with
// OpenSM's default tables and with congestion control off.
class Engine {
 public:
  Engine(Fabric fabric, Routes routes, Hardware hardware, std::uint64_t seed);

  FlowHandle add_flow(const Flow& flow);
  [[nodiscard]] FlowHandle all_flows() const { return {0, static_cast<std::uint32_t>(net_->qps.size())}; }
  void stop_flow(FlowHandle flow);
  // From its next packet on. 0 is unlimited.
  void set_rate(FlowHandle flow, Gbps rate);
  void run_until(Picos end);

  [[nodiscard]] Picos now() const { return net_->now; }
  // Nothing will happen until a flow or a setting is added.
  [[nodiscard]] bool idle() const { return net_->events.empty(); }
  [[nodiscard]] const Fabric& fabric() const { return net_->fabric; }
  [[nodiscard]] const Routes& routes() const { return net_->routes; }
  [[nodiscard]] const Hardware& hardware() const { return net_->hardware; }

  [[nodiscard]] const Totals& totals() const { return net_->totals; }
  [[nodiscard]] std::uint64_t delivered_bytes(std::uint32_t meter) const;
  const Traffic& traffic(PortId port);
  // Link state, lane maps and arbiter; and by lane, credits, peak buffer use and the worst wait in bytes.
  [[nodiscard]] const PortState& port(PortId id) const { return net_->ports[id]; }
  // The most that any one lane of any switch input has held.
  [[nodiscard]] int peak_buffer_bytes() const;
  [[nodiscard]] std::size_t queues_in_use() const { return simulator_->queues_in_use(); }

  void set_lid(PortId port, Lid lid, std::uint8_t lmc);
  void set_routes(NodeId node, Lid first, std::span<const std::uint8_t> ports);
  // Both directions. Packets on their way over a link that is down are dropped.
  void set_link(PortId port, bool up);
  // For packets from one input port number, or from all.
  void set_lane_map(PortId out, std::optional<unsigned> input, LaneMap map);
  void set_arbiter_table(PortId port, bool high, const ArbiterEntries& entries);
  void set_high_limit(PortId port, std::uint8_t limit);

  [[nodiscard]] const Throttling& throttling(PortId port) { return net_->adapter(port).cc; }
  void set_throttling(PortId port, Throttling cc);
  void set_rate_limit(PortId port, Sl sl, Gbps limit);
  void set_marking(NodeId node, const Marking& marking) { net_->switches[node].marking = marking; }
  // Empties the log.
  MarkLog take_log(NodeId node);

 private:
  void nudge(PortId port);

  std::unique_ptr<Network> net_;
  std::unique_ptr<Simulator> simulator_;
};

}  // namespace ibshare::lab
