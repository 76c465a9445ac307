#include "lab/agents/subnet_agent.hpp"

namespace ibshare::lab {
namespace {

constexpr std::uint8_t optimized_sl2vl_flag = 0x01;  // shares a byte with LifeTimeValue
constexpr std::uint32_t all_outputs = 1U << 16;
constexpr std::uint32_t all_inputs = 1U << 17;
constexpr std::uint32_t nvidia = 0x0002c9;
constexpr std::uint32_t low_block = 1;
constexpr std::uint32_t high_block = 3;

// 1, 2, 4 and 8 lanes are 1 to 4.
std::uint8_t lanes_code(int lanes) {
  return static_cast<std::uint8_t>(std::bit_width(static_cast<unsigned>(lanes)));
}

std::uint8_t width_code(int width) {
  switch (width) {
    case 1:
      return IB_LINK_WIDTH_ACTIVE_1X;
    case 2:
      return IB_LINK_WIDTH_ACTIVE_2X;
    case 8:
      return IB_LINK_WIDTH_ACTIVE_8X;
    case 12:
      return IB_LINK_WIDTH_ACTIVE_12X;
    default:
      return IB_LINK_WIDTH_ACTIVE_4X;
  }
}

// FDR10 shows as QDR, as it does on hardware. XDR has no code in this field, and shows as NDR.
void describe_speed(Speed speed, ib_port_info_t& info) {
  const unsigned base = 1U << raw(std::min(speed, Speed::qdr));
  const unsigned extended =
      speed < Speed::fdr ? 0 : 1U << (raw(std::min(speed, Speed::ndr)) - raw(Speed::fdr));
  const auto and_slower = [](unsigned bit) { return static_cast<std::uint8_t>(bit == 0 ? 0 : 2 * bit - 1); };
  ib_port_info_set_link_speed_sup(and_slower(base), &info);
  info.link_speed = static_cast<std::uint8_t>(base << 4 | and_slower(base));
  info.link_speed_ext = static_cast<std::uint8_t>(extended << 4 | and_slower(extended));
  info.link_speed_ext_enabled = and_slower(extended);
}

}  // namespace

MadStatus SubnetAgent::answer(Request& request) {
  const bool on_switch = fabric_.node_of(request.port).is_switch();
  const ib_net16_t attribute = request.attribute();
  if (attribute == IB_MAD_ATTR_PORT_INFO) return port_info(request);
  if (attribute == IB_MAD_ATTR_VL_ARBITRATION) return arbitration(request);
  if (attribute == IB_MAD_ATTR_SLVL_TABLE) return lane_map(request);
  if (attribute == IB_MAD_ATTR_LIN_FWD_TBL && on_switch) return forwarding(request);
  if (attribute == IB_MAD_ATTR_SWITCH_INFO && on_switch) return switch_info(request);
  if (attribute == IB_MAD_ATTR_NODE_INFO && !request.is_set()) return node_info(request);
  if (attribute == htobe16(adaptive_routing_info) && on_switch && !request.is_set()) {
    return request.reply(
        std::array<std::uint8_t, IB_SMP_DATA_SIZE>{0, 0, 0, engine_.hardware().adaptive_routing});
  }
  if (attribute == htobe16(general_info) && !request.is_set()) return vendor_capabilities(request);
  if (attribute == htobe16(qos_config_sl) && !on_switch && engine_.hardware().rate_limiters)
    return rate_limits(request);
  return IB_MAD_STATUS_UNSUP_METHOD_ATTR;
}

void SubnetAgent::mirror(Request& request, Request& reply) {
  const MadStatus status = answer(request);
  const ib_net16_t attribute = request.attribute();
  if (attribute == IB_MAD_ATTR_SLVL_TABLE || attribute == IB_MAD_ATTR_VL_ARBITRATION) {
    ib_mad_t header = reply.header();
    header.status |= status;
    reply.reply(header, 0);
    reply.reply(request.read<std::array<std::uint8_t, IB_SMP_DATA_SIZE>>());
  } else if (attribute == IB_MAD_ATTR_SWITCH_INFO && firmware_.optimized_sl2vl) {
    auto info = reply.read<ib_switch_info_t>();
    info.life_state |= optimized_sl2vl_flag;
    reply.reply(info);
  } else if (attribute == IB_MAD_ATTR_PORT_INFO && status == mad_ok) {
    auto info = reply.read<ib_port_info_t>();
    describe_link(numbered(request, request.modifier() & 0xff), info);
    if (firmware_.m_key != 0 && request.key() == firmware_.m_key) info.m_key = htobe64(firmware_.m_key);
    reply.reply(info);
  }
}

PortId SubnetAgent::numbered(const Request& request, unsigned number) const {
  const NodeId node = fabric_[request.port].node;
  if (number > fabric_[node].port_count) return no_port;
  return number == 0 ? request.port : fabric_.port(node, number);
}

void SubnetAgent::describe_link(PortId port, ib_port_info_t& info) const {
  const PortState& state = engine_.port(port);
  const LinkType link = fabric_[port].link;
  if (!state.on_switch || state.number == 0) {
    info.capability_mask |= IB_PORT_CAP_HAS_SL_MAP | IB_PORT_CAP_HAS_EXT_SPEEDS | IB_PORT_CAP_HAS_CAP_MASK2;
    info.capability_mask2 |=
        IB_PORT_CAP2_IS_LINK_WIDTH_2X_SUPPORTED | IB_PORT_CAP2_IS_LINK_SPEED_HDR_SUPPORTED;
  }
  if (fabric_[port].linked()) {
    info.link_width_active = width_code(link.width);
    info.link_width_supported = info.link_width_enabled = info.link_width_active | IB_LINK_WIDTH_ACTIVE_1X;
    describe_speed(link.speed, info);
  }
  info.vl_cap = static_cast<std::uint8_t>(lanes_code(engine_.hardware().lanes_of(state.node)) << 4);
  ib_port_info_set_op_vls(&info, lanes_code(state.lane_count));
  info.vl_high_limit = state.arbiter.high_limit;
  info.vl_arb_high_cap = info.vl_arb_low_cap = arbiter_entries;
  info.mtu_cap = static_cast<std::uint8_t>((info.mtu_cap & 0xf0) | IB_MTU_LEN_4096);
  ib_port_info_set_neighbor_mtu(&info, IB_MTU_LEN_4096);
}

MadStatus SubnetAgent::node_info(Request& request) const {
  const Node& node = fabric_.node_of(request.port);
  const int type = node.is_switch()                 ? IB_NODE_TYPE_SWITCH
                   : node.type == NodeType::adapter ? IB_NODE_TYPE_CA
                                                    : IB_NODE_TYPE_ROUTER;
  return request.reply(ib_node_info_t{
      .base_version = 1,
      .class_version = 1,
      .node_type = static_cast<std::uint8_t>(type),
      .num_ports = node.port_count,
      .sys_guid = htobe64(raw(node.guid)),
      .node_guid = htobe64(raw(node.guid)),
      .port_guid = htobe64(raw(fabric_[request.port].guid)),
      .partition_cap = htobe16(64),
      .port_num_vendor_id = htobe32(std::uint32_t{fabric_[request.port].number} << 24 | nvidia)});
}

MadStatus SubnetAgent::switch_info(Request& request) const {
  return request.reply(
      ib_switch_info_t{.lin_cap = htobe16(raw(last_unicast_lid) + 1),
                       .lin_top = htobe16(raw(fabric_.max_lid())),
                       .life_state = firmware_.optimized_sl2vl ? optimized_sl2vl_flag : std::uint8_t{0}});
}

MadStatus SubnetAgent::port_info(Request& request) {
  const PortId port = numbered(request, request.modifier() & 0xff);
  if (port == no_port) return IB_MAD_STATUS_INVALID_FIELD;
  const PortState& state = engine_.port(port);
  const bool management = state.on_switch && state.number == 0;
  if (request.is_set()) {
    const auto given = request.read<ib_port_info_t>();
    const Lid lid{be16toh(given.base_lid)};
    if ((management || !state.on_switch) && is_unicast(lid)) {
      engine_.set_lid(port, lid, ib_port_info_get_lmc(&given));
    }
    engine_.set_high_limit(port, given.vl_high_limit);
  }
  ib_port_info_t info{.base_lid = htobe16(raw(fabric_.lid_of(port))),
                      .local_port_num = fabric_[request.port].number};
  const bool up = state.up || management;
  ib_port_info_set_port_state(&info, up ? IB_LINK_ACTIVE : IB_LINK_DOWN);
  ib_port_info_set_port_phys_state(up ? IB_PORT_PHYS_STATE_LINKUP : IB_PORT_PHYS_STATE_POLLING, &info);
  ib_port_info_set_lmc(&info, fabric_[port].lmc);
  describe_link(port, info);
  return request.reply(info);
}

MadStatus SubnetAgent::arbitration(Request& request) {
  const bool on_switch = fabric_.node_of(request.port).is_switch();
  const PortId port = numbered(request, on_switch ? request.modifier() & 0xff : 0);
  const std::uint32_t block = request.modifier() >> 16;
  if (port == no_port || (block != low_block && block != high_block)) return IB_MAD_STATUS_INVALID_FIELD;
  auto table = request.read<ib_vl_arb_table_t>();
  if (request.is_set()) {
    ArbiterEntries entries;
    for (int i = 0; i < arbiter_entries; ++i) {
      entries[i] = {static_cast<std::uint8_t>(table.vl_entry[i].vl & 0xf), table.vl_entry[i].weight};
    }
    engine_.set_arbiter_table(port, block == high_block, entries);
  }
  const Arbiter& arbiter = engine_.port(port).arbiter;
  const ArbiterEntries& held = (block == high_block ? arbiter.high : arbiter.low).entries();
  table = {};
  for (int i = 0; i < arbiter_entries; ++i) table.vl_entry[i] = {held[i].lane, held[i].weight};
  return request.reply(table);
}

MadStatus SubnetAgent::lane_map(Request& request) {
  const Node& node = fabric_.node_of(request.port);
  const std::uint32_t modifier = node.is_switch() ? request.modifier() : 0;
  const bool every_output = (modifier & all_outputs) != 0;
  const bool every_input = (modifier & all_inputs) != 0;
  const unsigned input = every_input ? 0 : modifier >> 8 & 0xff;
  const PortId out = numbered(request, every_output ? 1 : modifier & 0xff);
  if (out == no_port || input > node.port_count) return IB_MAD_STATUS_INVALID_FIELD;
  if ((every_input || every_output) && !(request.is_set() && firmware_.optimized_sl2vl)) {
    return IB_MAD_STATUS_INVALID_FIELD;
  }
  auto table = request.read<ib_slvl_table_t>();
  if (request.is_set()) {
    LaneMap map;
    for (std::uint8_t sl = 0; sl < sl_count; ++sl) map.set(sl, ib_slvl_table_get(&table, sl));
    const auto from = every_input || !node.is_switch() ? std::nullopt : std::optional(input);
    for (unsigned i = 0; i < (every_output ? node.port_count : 1U); ++i) {
      engine_.set_lane_map(PortId{raw(out) + i}, from, map);
    }
  }
  const LaneMap& held = engine_.port(out).lane_map_from(input);
  for (std::uint8_t sl = 0; sl < sl_count; ++sl) {
    ib_slvl_table_set(&table, sl, static_cast<std::uint8_t>(held.lane(sl)));
  }
  return request.reply(table);
}

MadStatus SubnetAgent::forwarding(Request& request) {
  using Block = std::array<std::uint8_t, IB_SMP_DATA_SIZE>;
  const NodeId node = fabric_[request.port].node;
  const std::size_t first = std::size_t{request.modifier()} * IB_SMP_DATA_SIZE;
  if (first > raw(last_unicast_lid)) return IB_MAD_STATUS_INVALID_FIELD;
  auto block = request.read<Block>();
  if (request.is_set()) engine_.set_routes(node, static_cast<Lid>(first), block);
  const std::vector<std::uint8_t>& table = engine_.routes().tables[node];
  for (std::size_t i = 0; i < block.size(); ++i)
    block[i] = first + i < table.size() ? table[first + i] : no_route;
  return request.reply(block);
}

MadStatus SubnetAgent::vendor_capabilities(Request& request) const {
  constexpr std::uint32_t mask_page = 4;
  constexpr std::uint32_t adaptive_routing = 1U << 1;
  constexpr std::uint32_t sl_rate_limit = 1U << 24;
  if (request.modifier() != mask_page) return IB_MAD_STATUS_INVALID_FIELD;
  const std::uint32_t first = fabric_.node_of(request.port).is_switch() ? adaptive_routing
                              : engine_.hardware().rate_limiters        ? sl_rate_limit
                                                                        : 0;
  return request.reply(std::array<ib_net32_t, 16>{htobe32(first)});
}

// A word for each SL: a share, which is only kept, above 20 bits of limit.
MadStatus SubnetAgent::rate_limits(Request& request) {
  const Hardware& hardware = engine_.hardware();
  if (request.modifier() != fabric_[request.port].number) return IB_MAD_STATUS_INVALID_FIELD;
  auto& words = qos_config_[request.port];
  if (!request.is_set()) return request.reply(words);
  if (hardware.limiter == LimiterKind::refuses) return IB_MAD_STATUS_UNSUP_METHOD_ATTR;
  if (hardware.limiter == LimiterKind::forgets) return mad_ok;
  words = request.read<std::array<ib_net32_t, sl_count>>();
  for (std::uint8_t sl = 0; sl < sl_count && hardware.limiter == LimiterKind::works; ++sl)
    engine_.set_rate_limit(request.port, Sl{sl},
                           be32toh(words[sl]) % (1U << 20) * hardware.limiter_unit / 1000);
  return mad_ok;
}

}  // namespace ibshare::lab
