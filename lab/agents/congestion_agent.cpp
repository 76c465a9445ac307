#include "lab/agents/congestion_agent.hpp"

namespace ibshare::lab {
namespace {

constexpr std::size_t log_offset = offsetof(ib_cc_mad_t, log_data);
constexpr std::uint8_t switch_log_type = 1;
constexpr std::uint8_t adapter_log_type = 2;

// A port mask is one 256-bit big-endian number.
constexpr std::size_t mask_byte(std::size_t port) { return IB_CC_PORT_MASK_DATA_SIZE - 1 - port / 8; }

ib_net32_t time_stamp(Picos at) { return htobe32(static_cast<std::uint32_t>(at / 1'024'000)); }

// Takes the groups of fields that Control_Map declares valid, in OpenSM's order of its bits.
void merge(const ib_sw_cong_setting_t& given, ib_sw_cong_setting_t& held) {
  const std::bitset<5> valid = be32toh(given.control_map);
  held.control_map = given.control_map;
  if (valid[0]) std::ranges::copy(given.victim_mask, held.victim_mask);
  if (valid[1]) std::ranges::copy(given.credit_mask, held.credit_mask);
  if (valid[2]) {
    held.threshold_resv = given.threshold_resv;
    held.packet_size = given.packet_size;
  }
  if (valid[3]) {
    held.cs_threshold_resv = given.cs_threshold_resv;
    held.cs_return_delay = given.cs_return_delay;
  }
  if (valid[4]) held.marking_rate = given.marking_rate;
}

}  // namespace

MadStatus CongestionAgent::answer(Request& request) {
  const NodeId node = engine_.fabric()[request.port].node;
  if (!firmware_.has_cc(node)) return IB_MAD_STATUS_UNSUP_METHOD_ATTR;
  const bool on_switch = engine_.fabric()[node].is_switch();
  const ib_net16_t attribute = request.attribute();
  if (attribute == IB_MAD_ATTR_CONG_KEY_INFO) return key_info(request);
  if (attribute == IB_MAD_ATTR_SW_CONG_SETTING && on_switch) return switch_setting(request);
  if (attribute == IB_MAD_ATTR_CA_CONG_SETTING && !on_switch) return adapter_setting(request);
  if (attribute == IB_MAD_ATTR_CC_TBL && !on_switch) return table_block(request);
  if (request.is_set()) return IB_MAD_STATUS_UNSUP_METHOD_ATTR;

  if (attribute == IB_MAD_ATTR_CLASS_PORT_INFO) {
    ib_class_port_info_t info{.base_ver = 1, .class_ver = 2};
    ib_class_set_resp_time_val(&info, 18);
    return request.reply(info);
  }
  if (attribute == IB_MAD_ATTR_CONG_INFO) {
    const int table_blocks = on_switch ? 0 : firmware_.cc_table_entries / IB_CC_TBL_ENTRY_LIST_MAX;
    return request.reply(ib_cong_info_t{.ctrl_table_cap = static_cast<std::uint8_t>(table_blocks)});
  }
  if (attribute == IB_MAD_ATTR_CONG_LOG) {
    return on_switch ? switch_log(request)
                     : request.reply(ib_cong_log_t{.log_type = adapter_log_type}, log_offset);
  }
  if (attribute == IB_MAD_ATTR_TIME_STAMP) return request.reply(ib_time_stamp_t{time_stamp(engine_.now())});
  return IB_MAD_STATUS_UNSUP_METHOD_ATTR;
}

std::uint64_t CongestionAgent::key(PortId port) const {
  const auto found = keys_.find(port);
  return found == keys_.end() ? firmware_.cc_key : be64toh(found->second.cc_key);
}

MadStatus CongestionAgent::key_info(Request& request) {
  const auto entry = keys_.try_emplace(request.port, ib_cong_key_info_t{.cc_key = htobe64(firmware_.cc_key)});
  ib_cong_key_info_t& held = entry.first->second;
  if (request.is_set()) held = request.read<ib_cong_key_info_t>();
  ib_cong_key_info_t shown = held;
  if (!request.is_set() && request.key() != key(request.port)) shown.cc_key = 0;
  return request.reply(shown);
}

MadStatus CongestionAgent::switch_log(Request& request) {
  const MarkLog marks = engine_.take_log(engine_.fabric()[request.port].node);
  ib_cong_log_t log{.log_type = switch_log_type};
  auto& out = log.log_details.log_sw;
  out.event_counter = htobe16(static_cast<std::uint16_t>(std::min<std::uint64_t>(marks.count, 0xffff)));
  out.time_stamp = time_stamp(engine_.now());
  for (std::size_t port = 0; port < marks.ports.size(); ++port) {
    if (marks.ports[port]) out.port_map[mask_byte(port)] |= 1U << port % 8;
  }
  for (std::size_t age = 0; age < std::min<std::uint64_t>(marks.count, MarkLog::capacity); ++age) {
    const MarkedPacket& mark = marks.ring[(marks.count - 1 - age) % MarkLog::capacity];
    out.entry_list[age] = {htobe16(raw(mark.source)), htobe16(raw(mark.destination)),
                           htobe32(std::uint32_t{raw(mark.sl)} << 28), time_stamp(mark.at)};
  }
  return request.reply(log, log_offset);
}

MadStatus CongestionAgent::switch_setting(Request& request) {
  ib_sw_cong_setting_t& held = switches_[request.port];
  if (request.is_set()) {
    merge(request.read<ib_sw_cong_setting_t>(), held);
    Marking marking{.threshold = held.threshold_resv >> 4,
                    .packet_blocks = held.packet_size,
                    .marking_rate = be16toh(held.marking_rate)};
    for (std::size_t port = 0; port < marking.victim_mask.size(); ++port) {
      marking.victim_mask[port] = (held.victim_mask[mask_byte(port)] >> port % 8 & 1) != 0;
    }
    engine_.set_marking(engine_.fabric()[request.port].node, marking);
  }
  return request.reply(held);
}

MadStatus CongestionAgent::adapter_setting(Request& request) {
  ib_ca_cong_setting_t& held = adapters_[request.port];
  if (request.is_set()) {
    const auto given = request.read<ib_ca_cong_setting_t>();
    held.port_control = given.port_control;
    held.control_map = given.control_map;
    Throttling cc = engine_.throttling(request.port);
    cc.by_sl = (be16toh(given.port_control) & 1) != 0;
    for (std::size_t sl = 0; sl < sl_count; ++sl) {
      if ((be16toh(given.control_map) >> sl & 1) == 0) continue;
      const ib_ca_cong_entry_t entry = held.entry_list[sl] = given.entry_list[sl];
      cc.reactions[sl] = {be16toh(entry.ccti_timer), entry.ccti_increase, entry.ccti_min};
    }
    engine_.set_throttling(request.port, std::move(cc));
  }
  return request.reply(held);
}

MadStatus CongestionAgent::table_block(Request& request) {
  const std::size_t first = std::size_t{request.modifier()} * IB_CC_TBL_ENTRY_LIST_MAX;
  Throttling cc = engine_.throttling(request.port);
  cc.table.resize(firmware_.cc_table_entries);
  if (first >= cc.table.size()) return IB_MAD_STATUS_INVALID_FIELD;
  if (request.is_set()) {
    const auto given = request.read<ib_cc_tbl_t>();
    cc.limit = be16toh(given.ccti_limit);
    if (cc.limit >= firmware_.cc_table_entries) return IB_MAD_STATUS_INVALID_FIELD;
    for (std::size_t i = 0; i < IB_CC_TBL_ENTRY_LIST_MAX; ++i) {
      const std::uint16_t entry = be16toh(given.entry_list[i].shift_multiplier);
      cc.table[first + i] = {static_cast<std::uint8_t>(entry >> 14),
                             static_cast<std::uint16_t>(entry & 0x3fff)};
    }
    engine_.set_throttling(request.port, cc);
  }
  ib_cc_tbl_t block{.ccti_limit = htobe16(static_cast<std::uint16_t>(cc.limit))};
  for (std::size_t i = 0; i < IB_CC_TBL_ENTRY_LIST_MAX; ++i) {
    const Delay delay = cc.table[first + i];
    block.entry_list[i].shift_multiplier =
        htobe16(static_cast<std::uint16_t>(delay.shift << 14 | delay.multiplier));
  }
  return request.reply(block);
}

}  // namespace ibshare::lab
