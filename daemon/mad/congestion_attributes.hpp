#pragma once

#include <bitset>
#include <cstdint>
#include <vector>

#include "fabric/settings.hpp"
#include "fabric/sweep.hpp"
#include "mad/request.hpp"

// Congestion control attributes.
namespace ibshare::mad {

inline constexpr unsigned cc_block_entries = 64;
inline constexpr std::size_t switch_setting_bytes = 76;
inline constexpr std::size_t list_attribute_bytes = 132;  // an adapter's setting, and a table block

// From CongestionInfo: how many blocks an adapter's table may have.
unsigned decode_cc_table_blocks(Data data);

struct SwitchLog {
  struct Entry {
    CongestionEvent event;
    std::uint32_t time = 0;
  };
  bool is_switch_log = false;
  std::uint16_t event_count = 0;
  std::bitset<256> ports;
  std::vector<Entry> entries;  // all 15, used or not
};

SwitchLog decode_switch_log(Data data);

Bytes encode_switch_cc(const SwitchCc& setting);
Bytes encode_adapter_cc(const std::array<SlCc, sl_count>& by_sl);
// The table must not be empty.
std::vector<Bytes> encode_cc_table(const CcTable& table);
unsigned decode_cc_table_limit(Data block);

// A setting or table block from a reply, as a Set of the same values would carry it: reserved bits clear,
// and the control map naming every field. Two such forms are equal exactly when they mean the same.
Bytes canonical_cc(Attribute attribute, Data data);

}  // namespace ibshare::mad
