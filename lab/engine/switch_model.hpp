#pragma once

#include "lab/engine/network.hpp"

namespace ibshare::lab {

// The event loop of one kind of switch. It is called once a run, never once a packet.
class Simulator {
 public:
  virtual ~Simulator() = default;
  virtual void run_until(Picos end) = 0;
  // How many queues the model has set aside for congested flows.
  [[nodiscard]] virtual std::size_t queues_in_use() const = 0;
};

// A switch model is a class that Simulation takes as a template argument, so that none pays for another's
// hooks. It is built from a Network&, and keeps the packets inside switches:
//
//   void accept(PortId in, PortId out, int lane, PacketId)
//   LaneMask waiting(PortId out)           the lanes that have a packet to offer
//   PacketId head(PortId out, int lane)    that packet
//   PacketId take(PortId out, int lane)    the same, removed
//   void prefetch(PortId out)              a hint that the output is about to be used
//
// It inherits these hooks and hides those that it needs.
struct SwitchHooks {
  // True if the model need not hear of a packet that finds its output idle: no accept(), take() or
  // departing().
  static constexpr bool passes_through = false;
  // The earliest that a host or switch port may start a packet. After `never`, the model must wake the port.
  static Picos gate(PortId /*out*/) { return 0; }
  // The same for one queue pair, whose turn the model must restore after `never`.
  static Picos hold(std::uint32_t /*qp*/) { return 0; }
  // A host or switch port starts to send. A switch's input buffer has already let the packet go.
  static void departing(PortId /*out*/, int /*lane*/, PacketId /*packet*/) {}
  static void delivered(PacketId /*packet*/) {}
  // An EventKind::signal that the model scheduled.
  static void signalled(const Event& /*event*/) {}
  static std::size_t queues_in_use() { return 0; }
};

std::unique_ptr<Simulator> simulate_infiniband(Network& network);
std::unique_ptr<Simulator> simulate_fbicm(Network& network);
// SwitchKind::telemetry, and its baseline SwitchKind::pause.
std::unique_ptr<Simulator> simulate_telemetry(Network& network);

}  // namespace ibshare::lab
