#include "tests/fake_devices/fake_devices.hpp"

#include <algorithm>
#include <utility>

namespace ibshare::testing {
namespace {

using mad::Attribute;

constexpr std::uint16_t unsupported = 0x0c;
constexpr std::uint16_t bad_value = 0x1c;

std::uint64_t load(mad::Data bytes, std::size_t offset, std::size_t size) {
  std::uint64_t value = 0;
  for (const std::uint8_t byte : bytes.subspan(offset, size)) value = value << 8 | byte;
  return value;
}

// Sticks at the field's maximum.
void store(std::span<std::uint8_t> bytes, std::size_t offset, std::size_t size, std::uint64_t value) {
  if (size < 8) value = std::min(value, (std::uint64_t{1} << 8 * size) - 1);
  for (std::size_t i = size; i-- > 0; value >>= 8) bytes[offset + i] = value & 0xff;
}

}  // namespace

FakeDevices::FakeDevices(Fabric layout)
    : fabric(std::move(layout)), nodes(fabric.nodes().size()), ports(fabric.ports().size()) {
  Sl2Vl map{};
  for (std::size_t sl = 0; sl < sl_count; ++sl) map[sl] = static_cast<Vl>(sl % 4);
  for (const PortId port : ports.ids()) {
    ports[port].maps.assign(fabric.node_of(port).is_switch() ? fabric.node_of(port).port_count + 1 : 1, map);
  }
}

bool FakeDevices::send(const mad::Packet& packet) {
  mad::Packet reply = packet;
  const SeenMad mad{packet.lid, static_cast<Attribute>(packet.bytes[1] << 16 | load(packet.bytes, 16, 2)),
                    static_cast<std::uint32_t>(load(packet.bytes, 20, 4)), packet.bytes[3] == 2};
  seen.push_back(mad);
  count_traffic();
  const auto at = fabric.find_port(packet.lid);
  if (!at || node_of(*at).dead || (on_request && !on_request())) return true;
  FakeNode& node = node_of(*at);
  const Span data = Span(reply.bytes).subspan(64);
  const std::uint64_t key = load(packet.bytes, 24, 8);
  std::uint16_t status = 0;
  if (class_of(mad.attribute) == mad::Class::subnet) {
    if ((mad.set || node.gets_need_key) && key != node.m_key) return true;
    if (mad.set && mad.attribute == Attribute::rate_limits && node.limit_sets == Offer::ignores) return true;
    if (mad.attribute == Attribute::sm_info && !manager.up) return true;
    status = answer_subnet(*at, mad, data);
  } else if (class_of(mad.attribute) == mad::Class::performance) {
    if (mad.attribute == Attribute::port_xmit_data_sl && node.by_sl == Offer::ignores) return true;
    status = answer_performance(*at, mad, data);
  } else {
    if (node.cc == Offer::ignores || (mad.set && key != node.cc_key)) return true;
    status = answer_congestion(*at, mad, reply.bytes);
  }
  reply.bytes[3] = 0x81;
  store(reply.bytes, 4, 2, status);
  store(reply.bytes, 8, 4, 0xfeedface);  // the high half of the TID is the kernel's
  if (on_reply && !on_reply(reply)) return true;
  node.busy_until = std::max(node.busy_until, time) + node.latency;
  replies_.emplace(node.busy_until, std::pair(fabric[*at].node, reply));
  node.most_outstanding = std::max(node.most_outstanding, ++node.outstanding);
  most_outstanding = std::max(most_outstanding, replies_.size());
  return true;
}

void FakeDevices::count_traffic() {
  const double elapsed = seconds(time - std::exchange(counted_until_, time));
  if (elapsed == 0) return;
  for (FakePort& port : ports) {
    if (port.sends == 0) continue;
    const double limit = (port.qos_words[0] & 0xfffffU) / 1000.0;
    const auto words = static_cast<std::uint64_t>((limit > 0 ? std::min(limit, port.sends) : port.sends) *
                                                  elapsed * 1e9 / 32);
    port.xmit_words += words;
    port.words_by_sl[0] += words;
    port.xmit_packets += words / 1030;
    ports[port.sends_to].rcv_words += words;
  }
}

std::optional<mad::Packet> FakeDevices::receive(TimePoint deadline) {
  if (replies_.empty() || replies_.begin()->first > std::max(deadline, time)) {
    time = std::max(time, deadline);
    return std::nullopt;
  }
  const auto next = replies_.extract(replies_.begin());
  time = std::max(time, next.key());
  --nodes[next.mapped().first].outstanding;
  return next.mapped().second;
}

std::size_t FakeDevices::count(Attribute attribute) const {
  return std::ranges::count(seen, attribute, &SeenMad::attribute);
}

std::size_t FakeDevices::count_sets() const { return std::ranges::count(seen, true, &SeenMad::set); }

std::uint16_t FakeDevices::answer_subnet(PortId at, const SeenMad& mad, Span data) {
  if (mad.attribute == Attribute::sl2vl || mad.attribute == Attribute::vl_arbitration) {
    return answer_lanes(at, mad, data);
  }
  if (mad.attribute == Attribute::switch_info) data[11] = node_of(at).optimised_sl2vl ? 1 : 0;
  if (mad.attribute == Attribute::node_info) store(data, 37, 3, node_of(at).nvidia ? 0x2c9 : 0x1175);
  if (mad.attribute == Attribute::adaptive_routing_info) data[3] = node_of(at).adaptive ? 1 : 0;
  if (mad.attribute == Attribute::vendor_capabilities && mad.modifier == 4) {
    data[0] = node_of(at).limiters ? 1 : 0;
    data[3] = node_of(at).adaptive ? 2 : 0;
  }
  if (mad.attribute == Attribute::vendor_capabilities && mad.modifier == 1) {
    for (std::size_t part = 0; part < 3; ++part) store(data, 36 + 4 * part, 4, node_of(at).firmware[part]);
  }
  if (mad.attribute == Attribute::rate_limits) return answer_limits(at, mad, data);
  if (mad.attribute == Attribute::node_info) {
    data[2] = fabric.node_of(at).is_switch() ? 2 : 1;
    data[3] = fabric.node_of(at).port_count;
    store(data, 12, 8, raw(fabric.node_of(at).guid));
    store(data, 20, 8, raw(fabric[at].guid));
  }
  if (mad.attribute == Attribute::node_description)
    std::ranges::copy(fabric.node_of(at).description, data.begin());
  if (mad.attribute == Attribute::forwarding_table) return unsupported;
  if (mad.attribute == Attribute::sm_info) {
    store(data, 16, 4, ++manager.smps_sent);
    data[20] = 3;
  }
  if (mad.attribute != Attribute::port_info) return 0;
  store(data, 18, 2, raw(fabric.lid_of(fabric[NodeId{}].port0)));
  data[31] = 2;
  if (node_of(at).shy_of_speeds && mad.modifier >> 31 != 0) data[62] = 2 << 4;
  const PortId port = fabric.node_of(at).is_switch() ? fabric.port(fabric[at].node, mad.modifier & 0xff) : at;
  if (port == at)
    store(data, 20, 4, 0x40 | (node_of(at).manager ? 2 : 0) | (node_of(at).shy_of_speeds ? 0x4000 : 0));
  data[32] = fabric[port].linked() ? 4 : 1;
  data[39] = data[40] = ports[port].entries;
  data[43] = ports[port].operational_vls << 4;
  return 0;
}

std::uint16_t FakeDevices::answer_lanes(PortId at, const SeenMad& mad, Span data) {
  const bool on_switch = fabric.node_of(at).is_switch();
  FakePort& port = ports[on_switch ? fabric.port(fabric[at].node, mad.modifier & 0xff) : at];
  if (port.operational_vls == 1) return bad_value;
  const bool set = mad.set && node_of(at).keeps_sets;
  if (mad.attribute == Attribute::vl_arbitration) {
    const unsigned block = (mad.modifier >> 16) - 1;
    VlArbTable& table = block < 2 ? port.low : port.high;
    table.resize(port.entries);
    for (std::size_t i = 0, entry = block % 2 * 32; i < 32 && entry < table.size(); ++i, ++entry) {
      if (set) table[entry] = {Vl{data[2 * i]}, data[2 * i + 1]};
      data[2 * i] = raw(table[entry].vl);
      data[2 * i + 1] = table[entry].weight;
    }
    return 0;
  }
  const bool every_input = (mad.modifier & 0x20000) != 0;
  if (every_input && !node_of(at).optimised_sl2vl) return bad_value;
  Sl2Vl& map = port.maps.at(mad.modifier >> 8 & 0xff);
  for (std::size_t i = 0; i < 8; ++i) {
    if (set) map[2 * i] = static_cast<Vl>(data[i] >> 4);
    if (set) map[2 * i + 1] = static_cast<Vl>(data[i] & 0xf);
    data[i] = raw(map[2 * i]) << 4 | raw(map[2 * i + 1]);
  }
  if (every_input || !node_of(at).maps_by_input) std::ranges::fill(port.maps, Sl2Vl(map));
  return 0;
}

std::uint16_t FakeDevices::answer_limits(PortId at, const SeenMad& mad, Span data) {
  const FakeNode& node = node_of(at);
  if (!node.limiters || (mad.set && node.limit_sets == Offer::refuses)) return unsupported;
  if (mad.modifier != fabric[at].number) return bad_value;
  for (std::size_t sl = 0; sl < sl_count; ++sl) {
    if (!mad.set) store(data, 4 * sl, 4, ports[at].qos_words[sl]);
    if (mad.set && node.keeps_limit_sets) ports[at].qos_words[sl] = load(data, 4 * sl, 4);
  }
  return 0;
}

std::uint16_t FakeDevices::answer_performance(PortId at, const SeenMad& mad, Span data) {
  const FakeNode& node = node_of(at);
  const Node& layout = fabric.node_of(at);
  if (mad.attribute == Attribute::performance_class_info) {
    store(data, 2, 2,
          0x1000 | (node.extended ? 0x200 : 0) | (node.all_ports && layout.is_switch() ? 0x100 : 0));
    store(data, 4, 4, node.extended_wait ? 2 << 5 : 0);
    return 0;
  }
  const bool all = data[1] == 0xff;
  FakePort sum;
  for (unsigned number = all ? 0 : data[1]; number <= (all ? layout.port_count : data[1]); ++number) {
    FakePort& port = ports[fabric.port(fabric[at].node, number)];
    const std::uint64_t selected = mad.set ? load(data, 2, 2) : 0;
    if (mad.attribute == Attribute::port_xmit_data_sl) {
      for (std::size_t sl = 0; sl < sl_count; ++sl) port.words_by_sl[sl] *= 1 - (selected >> sl & 1);
    } else if (selected != 0) {
      port.xmit_words = port.rcv_words = port.xmit_packets = 0;
    }
    if (mad.set && (data[18] & 1) != 0) port.xmit_wait = 0;
    sum.xmit_words += port.xmit_words;
    sum.rcv_words += port.rcv_words;
    sum.xmit_packets += port.xmit_packets;
    sum.xmit_wait += port.xmit_wait;
    sum.words_by_sl = port.words_by_sl;
  }
  if (mad.attribute == Attribute::port_xmit_data_sl) {
    for (std::size_t sl = 0; sl < sl_count; ++sl) store(data, 4 + 4 * sl, 4, sum.words_by_sl[sl]);
    return node.by_sl == Offer::yes ? 0 : unsupported;
  }
  const bool wide = mad.attribute == Attribute::port_counters_extended;
  const std::size_t size = wide ? 8 : 4;
  const std::size_t first = wide ? 8 : 24;
  store(data, first, size, sum.xmit_words);
  store(data, first + size, size, sum.rcv_words);
  store(data, first + 2 * size, size, sum.xmit_packets);
  if (!wide || node.extended_wait) store(data, wide ? 168 : 40, size, sum.xmit_wait);
  return wide && !node.extended ? unsupported : 0;
}

std::uint16_t FakeDevices::answer_congestion(PortId at, const SeenMad& mad, Span bytes) {
  FakeNode& node = node_of(at);
  if (node.cc == Offer::refuses) return unsupported;
  const Span data = bytes.subspan(64);
  if (mad.attribute == Attribute::cc_class_info) return 0;
  if (mad.attribute == Attribute::congestion_info) {
    data[2] = node.cc_table.size();
  } else if (mad.attribute == Attribute::congestion_log) {
    const Span log = bytes.subspan(32);
    log[0] = 1;
    for (std::size_t port = 0; port < 256; ++port)
      log[39 - port / 8] |= (node.marking[port] ? 1 : 0) << port % 8;
    node.marking.reset();
    for (std::size_t i = 0; i < node.log.size(); ++i) {
      const auto& [event, stamp] = node.log[i];
      store(log, 40 + 12 * i, 2, raw(event.source));
      store(log, 42 + 12 * i, 2, raw(event.destination));
      log[44 + 12 * i] = raw(event.sl) << 4;
      store(log, 48 + 12 * i, 4, stamp);
    }
  } else {
    const bool table = mad.attribute == Attribute::congestion_control_table;
    mad::Bytes& held = table ? node.cc_table.at(mad.modifier) : node.cc_setting;
    if (mad.set && node.keeps_sets && node.keeps_cc_sets) {
      std::copy_n(data.begin(), held.size(), held.begin());
      if (table) {
        for (mad::Bytes& block : node.cc_table) store(block, 0, 2, load(data, 0, 2));
      } else {
        // The control map says what to change, and is not kept.
        fabric.node_of(at).is_switch() ? store(held, 0, 4, 0) : store(held, 2, 2, 0);
      }
    }
    std::ranges::copy(held, data.begin());
  }
  return 0;
}

}  // namespace ibshare::testing
