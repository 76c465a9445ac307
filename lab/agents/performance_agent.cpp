#include "lab/agents/performance_agent.hpp"

namespace ibshare::lab {
namespace {

// Places in the basic and extended banks. Only the extended one shows the unicast counters.
enum Slot : std::uint8_t {
  xmit_data,
  rcv_data,
  xmit_pkts,
  rcv_pkts,
  xmit_unicast,
  rcv_unicast,
  wait,
  discards
};

constexpr std::uint8_t all_ports = 0xff;
constexpr std::uint64_t wait_tick = 22'000;  // picoseconds; 32 bits of them last 94 s
constexpr std::uint64_t max16 = 0xffff;
constexpr std::uint64_t max32 = 0xffffffff;
constexpr std::uint64_t max64 = ~std::uint64_t{0};

// PortVLXmitWaitCounters, which ib_types.h lacks.
constexpr std::uint16_t lane_wait_attribute = 0x1c;
struct LaneWaitCounters {
  std::uint8_t reserved;
  std::uint8_t port_select;
  ib_net16_t counter_select;
  std::array<ib_net16_t, 16> wait;
};

constexpr std::uint32_t moved_bit(std::uint32_t mask, int from, Slot to) { return (mask >> from & 1) << to; }

}  // namespace

PerformanceAgent::PerformanceAgent(const Fabric& fabric, const Firmware& firmware,
                                   const std::set<PortId>& stuck, TrafficSource source)
    : fabric_(fabric), firmware_(firmware), source_(std::move(source)) {
  for (const PortId port : stuck) cleared_at_[basic][port][wait] -= max32;
}

MadStatus PerformanceAgent::answer(Request& request) {
  const ib_net16_t attribute = request.attribute();
  if (attribute == IB_MAD_ATTR_CLASS_PORT_INFO) return class_port_info(request);
  const bool by_lane = attribute == htobe16(lane_wait_attribute);
  const bool per_sl = attribute == IB_MAD_ATTR_PORT_XMIT_DATA_SL && firmware_.per_sl_counters;
  if (attribute != IB_MAD_ATTR_PORT_CNTRS && attribute != IB_MAD_ATTR_PORT_CNTRS_EXT && !by_lane && !per_sl) {
    return IB_MAD_STATUS_UNSUP_METHOD_ATTR;
  }
  const Selection selection = select(request);
  if (selection.count == 0) return IB_MAD_STATUS_INVALID_FIELD;
  if (by_lane) return lane_wait_counters(request, selection);
  if (per_sl) return sl_counters(request, selection);
  if (attribute == IB_MAD_ATTR_PORT_CNTRS) return port_counters(request, selection);
  return extended_counters(request, selection);
}

void PerformanceAgent::clear_all() {
  for (const PortId port : fabric_.ports().ids()) {
    if (!fabric_[port].linked()) continue;
    for (const Bank bank : {basic, extended, lane_wait, by_sl}) read({port, 1, max16}, bank, max64);
  }
}

// Every counter attribute starts with the same PortSelect and CounterSelect.
PerformanceAgent::Selection PerformanceAgent::select(const Request& request) const {
  const auto asked = request.read<ib_port_counters_t>();
  const NodeId node = fabric_[request.port].node;
  const std::uint32_t clear = request.is_set() ? be16toh(asked.counter_select) : 0;
  if (asked.port_select == all_ports && fabric_[node].is_switch() && firmware_.all_ports_select) {
    return {fabric_.port(node, 1), fabric_[node].port_count, clear};
  }
  if (asked.port_select > fabric_[node].port_count) return {};
  return {asked.port_select == 0 ? request.port : fabric_.port(node, asked.port_select), 1, clear};
}

PerformanceAgent::Counters PerformanceAgent::totals(PortId port, Bank bank) const {
  if (!fabric_[port].linked()) return {};
  const Traffic traffic = source_(port);
  Counters out{};
  if (bank == lane_wait) {
    std::ranges::transform(traffic.lane_wait, out.begin(),
                           [](std::uint64_t time) { return time / wait_tick; });
  } else if (bank == by_sl) {
    std::ranges::transform(traffic.xmit_bytes_by_sl, out.begin(),
                           [](std::uint64_t bytes) { return bytes / 4; });
  } else {
    out = {traffic.xmit_bytes / 4, traffic.rcv_bytes / 4, traffic.xmit_packets,     traffic.rcv_packets,
           traffic.xmit_packets,   traffic.rcv_packets,   traffic.wait / wait_tick, traffic.discards};
  }
  return out;
}

PerformanceAgent::Counters PerformanceAgent::read(const Selection& selection, Bank bank,
                                                  std::uint64_t maximum) {
  Counters sum{};
  for (unsigned offset = 0; offset < selection.count; ++offset) {
    const PortId port{raw(selection.first) + offset};
    const Counters now = totals(port, bank);
    const auto found = cleared_at_[bank].find(port);
    Counters zero = found == cleared_at_[bank].end() ? Counters{} : found->second;
    for (std::size_t i = 0; i < now.size(); ++i) {
      if ((selection.clear >> i & 1) != 0) zero[i] = now[i];
      sum[i] += std::min(now[i] - zero[i], maximum - sum[i]);
    }
    if (selection.clear != 0) cleared_at_[bank][port] = zero;
  }
  return sum;
}

MadStatus PerformanceAgent::class_port_info(Request& request) const {
  ib_class_port_info_t info{.base_ver = 1, .class_ver = 1};
  info.cap_mask = IB_PM_EXT_WIDTH_SUPPORTED | IB_PM_PC_XMIT_WAIT_SUP;
  if (firmware_.all_ports_select && fabric_.node_of(request.port).is_switch()) {
    info.cap_mask |= IB_PM_ALL_PORT_SELECT;
  }
  if (firmware_.extended_wait) {
    info.cap_mask |= htobe16(IB_CLASS_CAP_CAPMASK2);
    info.cap_mask2_resp_time = htobe32(be32toh(IB_PM_IS_ADDL_PORT_CTRS_EXT_SUP) << IB_CLASS_CAPMASK2_SHIFT);
  }
  ib_class_set_resp_time_val(&info, 18);
  return request.reply(info);
}

MadStatus PerformanceAgent::port_counters(Request& request, Selection selection) {
  const auto asked = request.read<ib_port_counters_t>();
  const std::uint32_t second = request.is_set() ? asked.counter_select2 : 0;
  selection.clear =
      selection.clear >> 12 | moved_bit(selection.clear, 6, discards) | moved_bit(second, 0, wait);
  const Counters sum = read(selection, basic, max32);
  const auto wire = [&](Slot slot) { return htobe32(static_cast<std::uint32_t>(sum[slot])); };
  return request.reply(
      ib_port_counters_t{.port_select = asked.port_select,
                         .counter_select = asked.counter_select,
                         .xmit_discards = htobe16(static_cast<std::uint16_t>(std::min(sum[discards], max16))),
                         .counter_select2 = asked.counter_select2,
                         .xmit_data = wire(xmit_data),
                         .rcv_data = wire(rcv_data),
                         .xmit_pkts = wire(xmit_pkts),
                         .rcv_pkts = wire(rcv_pkts),
                         .xmit_wait = wire(wait)});
}

MadStatus PerformanceAgent::extended_counters(Request& request, Selection selection) {
  const auto asked = request.read<ib_port_counters_ext_t>();
  const std::uint32_t second = request.is_set() ? be32toh(asked.counter_select2) : 0;
  selection.clear = (selection.clear & 0x3f) | moved_bit(second, 6, discards) | moved_bit(second, 12, wait);
  const Counters sum = read(selection, extended, max64);
  const auto wire = [&](Slot slot) { return htobe64(sum[slot]); };
  return request.reply(ib_port_counters_ext_t{.port_select = asked.port_select,
                                              .counter_select = asked.counter_select,
                                              .counter_select2 = asked.counter_select2,
                                              .xmit_data = wire(xmit_data),
                                              .rcv_data = wire(rcv_data),
                                              .xmit_pkts = wire(xmit_pkts),
                                              .rcv_pkts = wire(rcv_pkts),
                                              .unicast_xmit_pkts = wire(xmit_unicast),
                                              .unicast_rcv_pkts = wire(rcv_unicast),
                                              .xmit_discards = firmware_.extended_wait ? wire(discards) : 0,
                                              .xmit_wait = firmware_.extended_wait ? wire(wait) : 0});
}

MadStatus PerformanceAgent::lane_wait_counters(Request& request, const Selection& selection) {
  auto counters = request.read<LaneWaitCounters>();
  std::ranges::transform(read(selection, lane_wait, max16), counters.wait.begin(),
                         [](std::uint64_t ticks) { return htobe16(static_cast<std::uint16_t>(ticks)); });
  return request.reply(counters);
}

MadStatus PerformanceAgent::sl_counters(Request& request, const Selection& selection) {
  auto counters = request.read<ib_port_xmit_data_sl_t>();
  const Counters sum = read(selection, by_sl, max32);
  for (std::size_t sl = 0; sl < sl_count; ++sl) {
    counters.port_xmit_data_sl[sl] = htobe32(static_cast<std::uint32_t>(sum[sl]));
  }
  return request.reply(counters);
}

}  // namespace ibshare::lab
