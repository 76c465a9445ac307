#pragma once

#include <array>
#include <bitset>
#include <functional>
#include <map>
#include <vector>

#include "fabric/settings.hpp"
#include "fabric/sweep.hpp"
#include "fabric/topology.hpp"
#include "mad/request.hpp"
#include "mad/transport.hpp"

namespace ibshare::testing {

struct FakePort {
  std::uint8_t operational_vls = 3;  // 4 lanes
  std::uint8_t entries = 8;
  // As stock OpenSM leaves a 4-lane port.
  VlArbTable low{{Vl{0}, 0}, {Vl{1}, 4}, {Vl{2}, 4}, {Vl{3}, 4}};
  VlArbTable high{{Vl{0}, 4}, {Vl{1}, 0}, {Vl{2}, 0}, {Vl{3}, 0}};
  std::vector<Sl2Vl> maps;                          // by input port
  std::array<std::uint32_t, sl_count> qos_words{};  // a share above 20 bits of rate limit

  std::uint64_t xmit_words = 0;
  std::uint64_t rcv_words = 0;
  std::uint64_t xmit_packets = 0;
  std::uint64_t xmit_wait = 0;
  std::array<std::uint64_t, sl_count> words_by_sl{};
  // A host port's traffic on SL 0, paced by its limiter. Only its own counters and the receiver's show it.
  Gbps sends = 0;
  PortId sends_to = no_port;
};

enum class Offer : std::uint8_t { yes, refuses, ignores };

struct FakeNode {
  bool dead = false;
  Duration latency = std::chrono::microseconds(10);  // the agent takes one MAD at a time
  bool manager = false;
  bool shy_of_speeds = false;  // shows EDR only when asked with SMSupportExtendedSpeeds
  bool optimised_sl2vl = false;
  bool maps_by_input = true;
  bool nvidia = false;
  bool adaptive = false;
  bool keeps_cc_sets = true;
  bool all_ports = true;
  bool extended = true;
  bool extended_wait = false;
  bool keeps_sets = true;
  Offer by_sl = Offer::yes;
  Offer cc = Offer::yes;
  std::array<std::uint32_t, 3> firmware{};
  bool limiters = false;
  Offer limit_sets = Offer::yes;
  bool keeps_limit_sets = true;  // else it only echoes them
  std::uint64_t m_key = 0;
  bool gets_need_key = false;  // protection level 2
  std::uint64_t cc_key = 0;

  mad::Bytes cc_setting = mad::Bytes(132);
  std::vector<mad::Bytes> cc_table{2, mad::Bytes(132)};
  std::bitset<256> marking;                               // cleared by reading the log
  std::vector<std::pair<CongestionEvent, unsigned>> log;  // with time stamps

  TimePoint busy_until{};
  int outstanding = 0;
  int most_outstanding = 0;
};

struct SeenMad {
  Lid lid{};
  mad::Attribute attribute{};
  std::uint32_t modifier = 0;
  bool set = false;
};

// Devices with next to no traffic behind them, in virtual time. They use byte offsets and not libibmad, so
// that a codec's mistake shows.
class FakeDevices : public mad::Transport {
 public:
  explicit FakeDevices(Fabric layout);

  bool send(const mad::Packet& packet) override;
  std::optional<mad::Packet> receive(TimePoint deadline) override;
  [[nodiscard]] TimePoint now() const override { return time; }

  [[nodiscard]] FakeNode& node_of(PortId port) { return nodes[fabric[port].node]; }
  [[nodiscard]] std::size_t count(mad::Attribute attribute) const;
  [[nodiscard]] std::size_t count_sets() const;

  Fabric fabric;
  ByNode<FakeNode> nodes;
  ByPort<FakePort> ports;
  TimePoint time{std::chrono::seconds(1)};
  // The subnet manager, on the first node.
  struct {
    bool up = true;
    std::uint32_t smps_sent = 100'000;
  } manager;
  std::vector<SeenMad> seen;
  std::size_t most_outstanding = 0;
  // False loses the request.
  std::function<bool()> on_request;
  // Sees each reply, and may change it. False loses it.
  std::function<bool(mad::Packet&)> on_reply;

 private:
  using Span = std::span<std::uint8_t>;

  void count_traffic();
  // Each returns the status.
  std::uint16_t answer_subnet(PortId at, const SeenMad& mad, Span data);
  std::uint16_t answer_lanes(PortId at, const SeenMad& mad, Span data);
  std::uint16_t answer_limits(PortId at, const SeenMad& mad, Span data);
  std::uint16_t answer_performance(PortId at, const SeenMad& mad, Span data);
  std::uint16_t answer_congestion(PortId at, const SeenMad& mad, Span bytes);

  TimePoint counted_until_ = time;
  std::multimap<TimePoint, std::pair<NodeId, mad::Packet>> replies_;
};

}  // namespace ibshare::testing
