#include "cli/live_port.hpp"

#include <fmt/core.h>
#include <infiniband/mad.h>

#include "formats/text.hpp"
#include "mad/engine.hpp"
#include "mad/subnet_attributes.hpp"

namespace ibshare::cli {
namespace {

class PortQuery {
 public:
  PortQuery(mad::Transport& transport, const mad::Keys& keys, Lid lid)
      : engine_(transport, {}, true), lid_(lid) {
    engine_.set_keys(keys);
  }

  [[nodiscard]] Location where() const { return {fmt::format("LID {}", raw(lid_))}; }

  Result<mad::Bytes> get(mad::Attribute attribute, std::uint32_t modifier, std::string_view name) {
    mad::Bytes data;
    mad::Outcome outcome{};
    engine_.submit({lid_, attribute, modifier}, [&](const mad::Reply& reply) {
      outcome = reply.outcome;
      data.assign(reply.data.begin(), reply.data.end());
    });
    engine_.run();
    if (outcome == mad::Outcome::ok) return data;
    if (outcome == mad::Outcome::refused)
      return fail(where(), fmt::format("the device refuses to give its {}", name), "check the port's number");
    return fail(where(), fmt::format("no answer to a query for {}", name),
                "check the LID, and give --m-key-file if the subnet has an M_Key");
  }

  Result<formats::TypedTable> table(bool high, unsigned entries, unsigned number) {
    VlArbTable table(std::min(entries, 2 * mad::vl_arb_block_entries));
    for (unsigned block = 0; block * mad::vl_arb_block_entries < table.size(); ++block) {
      IBSHARE_TRY(data, get(mad::Attribute::vl_arbitration, mad::vl_arb_modifier(high, block, number),
                            "VLArbitrationTable"));
      mad::decode_vl_arb(data, block, table);
    }
    formats::TypedTable typed{.where = where()};
    for (const VlArbEntry entry : table) typed.entries.push_back({raw(entry.vl), entry.weight});
    return typed;
  }

 private:
  mad::Engine engine_;
  Lid lid_;
};

}  // namespace

Result<formats::TypedPort> read_live_port(mad::Transport& transport, const mad::Keys& keys, Lid lid,
                                          unsigned number) {
  PortQuery query(transport, keys, lid);
  IBSHARE_TRY(node, query.get(mad::Attribute::node_info, 0, "NodeInfo"));
  const bool is_switch = mad_get_field(node.data(), 0, IB_NODE_TYPE_F) == IB_NODE_SWITCH;
  const unsigned ports = mad_get_field(node.data(), 0, IB_NODE_NPORTS_F);
  if (is_switch && (number == 0 || number > ports))
    return fail(query.where(), "this is a switch", fmt::format("give --port, from 1 to {}", ports));
  if (!is_switch) number = 0;

  IBSHARE_TRY(bytes, query.get(mad::Attribute::port_info, number, "PortInfo"));
  const mad::PortInfo info = mad::decode_port_info(bytes);
  if (!info.link_up)
    return fail(query.where(), fmt::format("port {} has no link", number), "choose one that has");
  formats::TypedPort port{.sl2vl = Sl2Vl{},
                          .high_limit = mad_get_field(bytes.data(), 0, IB_PORT_VL_HIGH_LIMIT_F),
                          .lanes = info.lanes,
                          .low_entries = info.low_entries,
                          .high_entries = info.high_entries};
  // A port with one lane may advertise tables and then refuse to give them.
  if (info.lanes == 1) return port;
  IBSHARE_TRY(low, query.table(false, info.low_entries, number));
  IBSHARE_TRY(high, query.table(true, info.high_entries, number));
  const unsigned input = number == 1 && ports > 1 ? 2 : 1;
  IBSHARE_TRY(map, query.get(mad::Attribute::sl2vl, is_switch ? mad::sl2vl_modifier(input, number) : 0,
                             "SLtoVLMappingTable"));
  port.low = low;
  port.high = high;
  port.sl2vl = mad::decode_sl2vl(map);
  return port;
}

}  // namespace ibshare::cli
