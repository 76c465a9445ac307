#include "mad/congestion_attributes.hpp"

#include <algorithm>
#include <cassert>

#include "mad/fields.hpp"

namespace ibshare::mad {
namespace {

constexpr std::size_t list_offset = 4;  // of the adapter's entries, and of the table's
constexpr std::size_t adapter_entry_bytes = 8;
constexpr std::size_t log_entries_offset = 40;
constexpr std::size_t log_entry_bytes = 12;
constexpr std::size_t log_entry_count = 15;
// Sources disagree on the order of these bits, so all are set and every field is filled.
constexpr std::uint32_t every_switch_field = 0x1f;
constexpr std::uint32_t every_sl = 0xffff;
constexpr std::uint32_t control_by_sl = 1;

// 256 bits, big-endian: port 0 is the lowest bit of the last byte.
using PortMask = std::array<std::uint8_t, 32>;

PortMask mask_field(Data data, MAD_FIELDS name) {
  PortMask mask{};
  mad_get_array(const_cast<std::uint8_t*>(data.data()), 0, name, mask.data());
  return mask;
}

void copy_fields(Data from, Bytes& to, std::initializer_list<MAD_FIELDS> names, std::size_t offset = 0) {
  for (const MAD_FIELDS name : names) put(to, name, field(from, name, offset), offset);
}

Bytes canonical_switch_setting(Data data) {
  Bytes out(switch_setting_bytes);
  put(out, IB_CC_SWITCH_CONGESTION_SETTING_CONTROL_MAP_F, every_switch_field);
  for (const MAD_FIELDS name :
       {IB_CC_SWITCH_CONGESTION_SETTING_VICTIM_MASK_F, IB_CC_SWITCH_CONGESTION_SETTING_CREDIT_MASK_F}) {
    mad_set_array(out.data(), 0, name, mask_field(data, name).data());
  }
  copy_fields(
      data, out,
      {IB_CC_SWITCH_CONGESTION_SETTING_THRESHOLD_F, IB_CC_SWITCH_CONGESTION_SETTING_PACKET_SIZE_F,
       IB_CC_SWITCH_CONGESTION_SETTING_CS_THRESHOLD_F, IB_CC_SWITCH_CONGESTION_SETTING_CS_RETURN_DELAY_F,
       IB_CC_SWITCH_CONGESTION_SETTING_MARKING_RATE_F});
  return out;
}

Bytes canonical_adapter_setting(Data data) {
  Bytes out(list_attribute_bytes);
  put(out, IB_CC_CA_CONGESTION_SETTING_PORT_CONTROL_F,
      field(data, IB_CC_CA_CONGESTION_SETTING_PORT_CONTROL_F) & control_by_sl);
  put(out, IB_CC_CA_CONGESTION_SETTING_CONTROL_MAP_F, every_sl);
  for (std::size_t sl = 0; sl < sl_count; ++sl) {
    copy_fields(data, out,
                {IB_CC_CA_CONGESTION_ENTRY_CCTI_TIMER_F, IB_CC_CA_CONGESTION_ENTRY_CCTI_INCREASE_F,
                 IB_CC_CA_CONGESTION_ENTRY_TRIGGER_THRESHOLD_F, IB_CC_CA_CONGESTION_ENTRY_CCTI_MIN_F},
                list_offset + sl * adapter_entry_bytes);
  }
  return out;
}

Bytes canonical_table_block(Data data) {
  Bytes out(list_attribute_bytes);
  copy_fields(data, out, {IB_CC_CONGESTION_CONTROL_TABLE_CCTI_LIMIT_F});
  std::copy(data.begin() + list_offset, data.begin() + list_attribute_bytes, out.begin() + list_offset);
  return out;
}

}  // namespace

unsigned decode_cc_table_blocks(Data data) { return field(data, IB_CC_CONGESTION_INFO_CONTROL_TABLE_CAP_F); }

SwitchLog decode_switch_log(Data data) {
  SwitchLog log;
  log.is_switch_log = field(data, IB_CC_CONGESTION_LOG_LOGTYPE_F) == 1;
  log.event_count = field(data, IB_CC_CONGESTION_LOG_SWITCH_LOG_EVENTS_COUNTER_F);
  const PortMask mask = mask_field(data, IB_CC_CONGESTION_LOG_SWITCH_PORTMAP_F);
  for (std::size_t port = 0; port < log.ports.size(); ++port) {
    log.ports[port] = (mask[mask.size() - 1 - port / 8] >> port % 8 & 1U) != 0;
  }
  for (std::size_t i = 0; i < log_entry_count; ++i) {
    const std::size_t offset = log_entries_offset + i * log_entry_bytes;
    log.entries.push_back({{static_cast<Lid>(field(data, IB_CC_CONGESTION_LOG_ENTRY_SWITCH_SLID_F, offset)),
                            static_cast<Lid>(field(data, IB_CC_CONGESTION_LOG_ENTRY_SWITCH_DLID_F, offset)),
                            static_cast<Sl>(field(data, IB_CC_CONGESTION_LOG_ENTRY_SWITCH_SL_F, offset))},
                           field(data, IB_CC_CONGESTION_LOG_ENTRY_SWITCH_TIMESTAMP_F, offset)});
  }
  return log;
}

Bytes encode_switch_cc(const SwitchCc& setting) {
  Bytes data(switch_setting_bytes);
  PortMask mask{};
  for (std::size_t port = 0; port < setting.victim_mask.size(); ++port) {
    if (setting.victim_mask[port]) mask[mask.size() - 1 - port / 8] |= 1U << port % 8;
  }
  put(data, IB_CC_SWITCH_CONGESTION_SETTING_CONTROL_MAP_F, every_switch_field);
  mad_set_array(data.data(), 0, IB_CC_SWITCH_CONGESTION_SETTING_VICTIM_MASK_F, mask.data());
  put(data, IB_CC_SWITCH_CONGESTION_SETTING_THRESHOLD_F, setting.threshold);
  put(data, IB_CC_SWITCH_CONGESTION_SETTING_PACKET_SIZE_F, setting.packet_size);
  put(data, IB_CC_SWITCH_CONGESTION_SETTING_MARKING_RATE_F, setting.marking_rate);
  return data;
}

Bytes encode_adapter_cc(const std::array<SlCc, sl_count>& by_sl) {
  Bytes data(list_attribute_bytes);
  put(data, IB_CC_CA_CONGESTION_SETTING_PORT_CONTROL_F, control_by_sl);
  put(data, IB_CC_CA_CONGESTION_SETTING_CONTROL_MAP_F, every_sl);
  for (std::size_t sl = 0; sl < sl_count; ++sl) {
    const std::size_t offset = list_offset + sl * adapter_entry_bytes;
    put(data, IB_CC_CA_CONGESTION_ENTRY_CCTI_TIMER_F, by_sl[sl].timer, offset);
    put(data, IB_CC_CA_CONGESTION_ENTRY_CCTI_INCREASE_F, by_sl[sl].increase, offset);
    put(data, IB_CC_CA_CONGESTION_ENTRY_CCTI_MIN_F, by_sl[sl].min_index, offset);
  }
  return data;
}

std::vector<Bytes> encode_cc_table(const CcTable& table) {
  assert(!table.empty());
  std::vector<Bytes> blocks((table.size() + cc_block_entries - 1) / cc_block_entries,
                            Bytes(list_attribute_bytes));
  for (Bytes& block : blocks) put(block, IB_CC_CONGESTION_CONTROL_TABLE_CCTI_LIMIT_F, table.size() - 1);
  for (std::size_t i = 0; i < table.size(); ++i) {
    // Every other entry starts in the middle of a word, where libibmad's offsets go wrong.
    std::array<std::uint8_t, 4> word{};
    put(word, IB_CC_CONGESTION_CONTROL_TABLE_ENTRY_CCT_SHIFT_F, table[i].shift);
    put(word, IB_CC_CONGESTION_CONTROL_TABLE_ENTRY_CCT_MULTIPLIER_F, table[i].multiplier & 0x3fffU);
    std::copy_n(word.begin(), 2,
                blocks[i / cc_block_entries].data() + list_offset + 2 * (i % cc_block_entries));
  }
  return blocks;
}

unsigned decode_cc_table_limit(Data block) {
  return field(block, IB_CC_CONGESTION_CONTROL_TABLE_CCTI_LIMIT_F);
}

Bytes canonical_cc(Attribute attribute, Data data) {
  if (attribute == Attribute::switch_congestion_setting) return canonical_switch_setting(data);
  if (attribute == Attribute::ca_congestion_setting) return canonical_adapter_setting(data);
  assert(attribute == Attribute::congestion_control_table);
  return canonical_table_block(data);
}

}  // namespace ibshare::mad
