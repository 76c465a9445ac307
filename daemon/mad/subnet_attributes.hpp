#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fabric/settings.hpp"
#include "mad/request.hpp"

// Subnet management attributes. Every decoder takes at least 64 bytes.
namespace ibshare::mad {

struct PortInfo {
  Lid lid{};
  Lid manager_lid{};
  Sl manager_sl{};
  bool link_up = false;
  bool active = false;
  // The next three come from the capability mask, which a switch has on port 0 only.
  bool runs_manager = false;
  bool sl_mapping = false;
  bool extended_speeds = false;
  std::uint8_t lanes = 1;  // data lanes in operation
  std::uint8_t low_entries = 0;
  std::uint8_t high_entries = 0;
  std::uint8_t lanes_offered = 1;
};

struct SwitchInfo {
  bool optimised_sl2vl = false;
  Lid top_lid{};  // the last that the forwarding table holds
};

struct SmInfo {
  Guid guid{};
  std::uint32_t activity = 0;
  std::uint8_t priority = 0;
  bool master = false;
};

PortInfo decode_port_info(Data data);
// The active width and speed. FDR10 shows only in a vendor attribute, and reads as QDR here.
LinkType decode_link_type(Data port_info, bool extended_speeds);
// SMSupportExtendedSpeeds, in PortInfo's modifier.
inline constexpr std::uint32_t with_extended_speeds = 1U << 31;
Guid decode_port_guid(Data node_info);
std::string decode_description(Data data);
SwitchInfo decode_switch_info(Data data);
SmInfo decode_sm_info(Data data);
// VendorID and DeviceID.
std::pair<std::uint32_t, std::uint16_t> decode_model(Data node_info);
inline constexpr std::uint32_t nvidia_vendor_id = 0x0002c9;
inline bool made_by_nvidia(Data node_info) { return decode_model(node_info).first == nvidia_vendor_id; }
inline bool decode_adaptive_routing_on(Data data) { return (data[3] & 1U) != 0; }

inline constexpr std::uint32_t vendor_capabilities_modifier = 4;
enum class VendorCapability : std::uint8_t {
  adaptive_routing = 1,
  rate_limits = 24,
  congestion_control = 44
};
// The mask is four big-endian words, the lowest first.
inline bool offers(Data vendor_capabilities, VendorCapability bit) {
  return (vendor_capabilities[4 * (raw(bit) / 32) + 3 - raw(bit) % 32 / 8] >> raw(bit) % 8 & 1U) != 0;
}

// Another page of the same attribute. Deduced to be laid out like the firmware's part of the MGIR register.
inline constexpr std::uint32_t vendor_firmware_modifier = 1;
// "28.39.1002", or empty.
std::string decode_firmware(Data data);

inline constexpr std::size_t rate_limits_bytes = 4 * sl_count;
RateLimits decode_rate_limits(Data data);
// Each SL's word also has a bandwidth share, which stays as in `found`.
Bytes encode_rate_limits(const RateLimits& limits, Data found);

inline constexpr unsigned lids_per_block = 64;
inline constexpr unsigned pkeys_per_block = 32;
// One block's partitions, without membership bits or empty entries.
std::vector<std::uint16_t> decode_pkeys(Data data);

inline constexpr unsigned vl_arb_block_entries = 32;
// Blocks count from 0 within each table. An adapter ignores the port number, so give 0 there.
constexpr std::uint32_t vl_arb_modifier(bool high, unsigned block, unsigned port) {
  return ((high ? 3U : 1U) + block) << 16 | port;
}
Bytes encode_vl_arb(const VlArbTable& table, unsigned block);
inline VlArbEntry decode_vl_arb_entry(Data block, std::size_t index) {
  return {static_cast<Vl>(block[2 * index] & 0xfU), block[2 * index + 1]};
}
// Stores one block in a table that has as many entries as the device's.
void decode_vl_arb(Data data, unsigned block, VlArbTable& table);

constexpr std::uint32_t sl2vl_modifier(unsigned input, unsigned output) { return input << 8 | output; }
constexpr std::uint32_t sl2vl_all_inputs_modifier(unsigned output) { return 1U << 17 | output; }
Bytes encode_sl2vl(const Sl2Vl& map);
// Takes 8 bytes.
Sl2Vl decode_sl2vl(Data data);

}  // namespace ibshare::mad
