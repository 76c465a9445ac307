#include "mad/subnet_attributes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "mad/fields.hpp"

namespace ibshare::mad {
namespace {

constexpr std::uint32_t is_sm_bit = 1U << 1;
constexpr std::uint32_t sl_mapping_bit = 1U << 6;
constexpr std::uint32_t extended_speeds_bit = 1U << 14;
constexpr std::uint32_t port_state_down = 1;
constexpr std::uint32_t port_state_active = 4;
constexpr std::uint32_t sm_state_master = 3;

std::uint8_t lanes_of(std::uint32_t operational_vls) {
  constexpr std::array<std::uint8_t, 6> lanes{1, 1, 2, 4, 8, 15};
  return operational_vls < lanes.size() ? lanes[operational_vls] : 1;
}

std::uint8_t width_of(std::uint32_t code) {
  switch (code) {
    case 1:
      return 1;
    case 4:
      return 8;
    case 8:
      return 12;
    case 16:
      return 2;
    default:
      return 4;
  }
}

Speed speed_of(Data data, bool extended_speeds) {
  // LinkSpeedExtActive2, two bits that the libibmad of Debian 12 has no field for.
  if (extended_speeds && (data[56] >> 5 & 3U) != 0) return Speed::xdr;
  switch (extended_speeds ? field(data, IB_PORT_LINK_SPEED_EXT_ACTIVE_F) : 0) {
    case 1:
      return Speed::fdr;
    case 2:
      return Speed::edr;
    case 4:
      return Speed::hdr;
    case 8:
      return Speed::ndr;
    default:
      break;
  }
  const std::uint32_t code = field(data, IB_PORT_LINK_SPEED_ACTIVE_F);
  if (code == 4) return Speed::qdr;
  return code == 2 ? Speed::ddr : Speed::sdr;
}

}  // namespace

PortInfo decode_port_info(Data data) {
  const std::uint32_t mask = field(data, IB_PORT_CAPMASK_F);
  const std::uint32_t state = field(data, IB_PORT_STATE_F);
  const auto entries = [&](MAD_FIELDS name) {
    return static_cast<std::uint8_t>(std::min(field(data, name), 2 * vl_arb_block_entries));
  };
  return {.lid = static_cast<Lid>(field(data, IB_PORT_LID_F)),
          .manager_lid = static_cast<Lid>(field(data, IB_PORT_SMLID_F)),
          .manager_sl = static_cast<Sl>(field(data, IB_PORT_SMSL_F)),
          .link_up = state > port_state_down,
          .active = state >= port_state_active,
          .runs_manager = (mask & is_sm_bit) != 0,
          .sl_mapping = (mask & sl_mapping_bit) != 0,
          .extended_speeds = (mask & extended_speeds_bit) != 0,
          .lanes = lanes_of(field(data, IB_PORT_OPER_VLS_F)),
          .low_entries = entries(IB_PORT_VL_ARBITRATION_LOW_CAP_F),
          .high_entries = entries(IB_PORT_VL_ARBITRATION_HIGH_CAP_F),
          .lanes_offered = lanes_of(field(data, IB_PORT_VL_CAP_F))};
}

LinkType decode_link_type(Data port_info, bool extended_speeds) {
  return {width_of(field(port_info, IB_PORT_LINK_WIDTH_ACTIVE_F)), speed_of(port_info, extended_speeds)};
}

Guid decode_port_guid(Data node_info) { return Guid{field64(node_info, IB_NODE_PORT_GUID_F)}; }

std::string decode_description(Data data) {
  return {data.begin(), std::ranges::find(data.first(IB_SMP_DATA_SIZE), 0)};
}

SwitchInfo decode_switch_info(Data data) {
  return {(field(data, IB_SW_OPT_SLTOVL_MAPPING_F) & 1U) != 0,
          static_cast<Lid>(field(data, IB_SW_LINEAR_FDB_TOP_F))};
}

SmInfo decode_sm_info(Data data) {
  return {Guid{field64(data, IB_SMINFO_GUID_F)}, field(data, IB_SMINFO_ACT_F),
          static_cast<std::uint8_t>(field(data, IB_SMINFO_PRIO_F)),
          field(data, IB_SMINFO_STATE_F) == sm_state_master};
}

std::pair<std::uint32_t, std::uint16_t> decode_model(Data node_info) {
  return {field(node_info, IB_NODE_VENDORID_F), field(node_info, IB_NODE_DEVID_F)};
}

// libibmad has no fields for the tables below.

std::vector<std::uint16_t> decode_pkeys(Data data) {
  std::vector<std::uint16_t> pkeys;
  for (std::size_t i = 0; i < pkeys_per_block; ++i) {
    const auto pkey = static_cast<std::uint16_t>((data[2 * i] << 8 | data[2 * i + 1]) & 0x7fff);
    if (pkey != 0) pkeys.push_back(pkey);
  }
  return pkeys;
}

Bytes encode_vl_arb(const VlArbTable& table, unsigned block) {
  Bytes data(2 * vl_arb_block_entries);
  const std::size_t first = block * vl_arb_block_entries;
  for (std::size_t i = 0; i < vl_arb_block_entries && first + i < table.size(); ++i) {
    data[2 * i] = raw(table[first + i].vl) & 0xfU;
    data[2 * i + 1] = table[first + i].weight;
  }
  return data;
}

void decode_vl_arb(Data data, unsigned block, VlArbTable& table) {
  const std::size_t first = block * vl_arb_block_entries;
  for (std::size_t i = 0; i < vl_arb_block_entries && first + i < table.size(); ++i) {
    table[first + i] = decode_vl_arb_entry(data, i);
  }
}

Bytes encode_sl2vl(const Sl2Vl& map) {
  Bytes data(sl_count / 2);
  for (std::size_t i = 0; i < data.size(); ++i) data[i] = raw(map[2 * i]) << 4 | (raw(map[2 * i + 1]) & 0xfU);
  return data;
}

Sl2Vl decode_sl2vl(Data data) {
  Sl2Vl map{};
  for (std::size_t sl = 0; sl < sl_count; ++sl) {
    map[sl] = static_cast<Vl>(sl % 2 == 0 ? data[sl / 2] >> 4 : data[sl / 2] & 0xfU);
  }
  return map;
}

std::string decode_firmware(Data data) {
  const auto word = [&](std::size_t at) {
    return std::uint32_t{data[at]} << 24 | data[at + 1] << 16 | data[at + 2] << 8 | data[at + 3];
  };
  if (word(36) != 0) return fmt::format("{}.{}.{:04}", word(36), word(40), word(44));
  return data[1] != 0 ? fmt::format("{}.{}.{}", data[1], data[2], data[3]) : "";
}

RateLimits decode_rate_limits(Data data) {
  RateLimits limits{};
  for (std::size_t sl = 0; sl < sl_count; ++sl)
    limits[sl] = (data[4 * sl + 1] & 0xfU) << 16 | data[4 * sl + 2] << 8 | data[4 * sl + 3];
  return limits;
}

Bytes encode_rate_limits(const RateLimits& limits, Data found) {
  Bytes data(found.begin(), found.begin() + rate_limits_bytes);
  for (std::size_t sl = 0; sl < sl_count; ++sl) {
    data[4 * sl + 1] = (data[4 * sl + 1] & 0xf0U) | (limits[sl] >> 16 & 0xfU);
    data[4 * sl + 2] = limits[sl] >> 8 & 0xffU;
    data[4 * sl + 3] = limits[sl] & 0xffU;
  }
  return data;
}

}  // namespace ibshare::mad
