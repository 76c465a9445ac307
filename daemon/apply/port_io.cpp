#include "apply/port_io.hpp"

#include <algorithm>

#include "mad/congestion_attributes.hpp"
#include "mad/subnet_attributes.hpp"

namespace ibshare::apply {
namespace {

using mad::Attribute;

// Collects the replies to several Gets into one value, which is handed on when the last reference goes.
template <class T>
class Gather {
 public:
  explicit Gather(Then<T> then) : then_(std::move(then)) {}
  ~Gather() { failure_ ? then_(tl::unexpected(*failure_)) : then_(std::move(value)); }
  Gather(const Gather&) = delete;
  Gather& operator=(const Gather&) = delete;

  bool accept(const mad::Reply& reply) {
    if (!reply.ok()) failure_ = failure_of(reply);
    return reply.ok();
  }

  T value;

 private:
  Then<T> then_;
  std::optional<Failure> failure_;
};

unsigned blocks_of(unsigned entries) {
  return (entries + mad::vl_arb_block_entries - 1) / mad::vl_arb_block_entries;
}
unsigned output_of(const PortAddress& port) { return port.on_switch() ? port.number : 0; }
unsigned entries_of(const PortAddress& port, bool high) {
  return high ? port.offer.high_entries : port.offer.low_entries;
}

Attribute setting_attribute(const PortAddress& port) {
  return port.on_switch() ? Attribute::switch_congestion_setting : Attribute::ca_congestion_setting;
}

}  // namespace

Failure failure_of(const mad::Reply& reply) {
  if (reply.outcome == mad::Outcome::skipped) return Failure::cancelled;
  return reply.outcome == mad::Outcome::refused ? Failure::refused : Failure::no_reply;
}

void read_lanes(mad::Engine& engine, const PortAddress& port, std::optional<unsigned> one_input,
                Then<LaneState> then) {
  const auto gather = std::make_shared<Gather<LaneState>>(std::move(then));
  for (const bool high : {false, true}) {
    VlArbTable& table = high ? gather->value.high : gather->value.low;
    table.resize(entries_of(port, high));
    for (unsigned block = 0; block < blocks_of(table.size()); ++block) {
      engine.submit({port.lid, Attribute::vl_arbitration, mad::vl_arb_modifier(high, block, output_of(port))},
                    [gather, block, &table](const mad::Reply& reply) {
                      if (gather->accept(reply)) mad::decode_vl_arb(reply.data, block, table);
                    });
    }
  }
  gather->value.maps.resize(one_input ? 1 : port.shape().inputs);
  const unsigned first = one_input.value_or(0);
  for (unsigned i = 0; i < gather->value.maps.size(); ++i) {
    engine.submit({port.lid, Attribute::sl2vl, mad::sl2vl_modifier(first + i, output_of(port))},
                  [gather, i](const mad::Reply& reply) {
                    if (gather->accept(reply)) gather->value.maps[i] = mad::decode_sl2vl(reply.data);
                  });
  }
}

void read_cc(mad::Engine& engine, const PortAddress& port, Then<CcState> then) {
  const auto gather = std::make_shared<Gather<CcState>>(std::move(then));
  const Attribute attribute = setting_attribute(port);
  engine.submit({port.lid, attribute}, [gather, attribute](const mad::Reply& reply) {
    if (gather->accept(reply)) gather->value.setting = mad::canonical_cc(attribute, reply.data);
  });
  gather->value.table.resize(port.on_switch() ? 0 : port.offer.cc_table_entries / mad::cc_block_entries);
  for (unsigned block = 0; block < gather->value.table.size(); ++block) {
    engine.submit(
        {port.lid, Attribute::congestion_control_table, block}, [gather, block](const mad::Reply& reply) {
          // An adapter may refuse to show a block that was never set.
          if (reply.outcome == mad::Outcome::refused || !gather->accept(reply)) return;
          gather->value.table[block] = mad::canonical_cc(Attribute::congestion_control_table, reply.data);
        });
  }
}

std::vector<mad::Request> requests_for(const PortAddress& port, const Write& write, const LaneState* observed,
                                       const LaneState* lanes, const CcState* cc) {
  std::vector<mad::Request> sets;
  const auto add = [&](Attribute attribute, std::uint32_t modifier, mad::Bytes data) {
    sets.push_back({port.lid, attribute, modifier, mad::Method::set, std::move(data)});
  };
  switch (write.part) {
    case Part::low_table:
    case Part::high_table: {
      const bool high = write.part == Part::high_table;
      const VlArbTable& held = high ? observed->high : observed->low;
      for (unsigned block = 0; block < blocks_of(entries_of(port, high)); ++block) {
        mad::Bytes data = mad::encode_vl_arb(write.table, block);
        if (block > 0 && data == mad::encode_vl_arb(held, block)) continue;
        add(Attribute::vl_arbitration, mad::vl_arb_modifier(high, block, output_of(port)), std::move(data));
      }
      break;
    }
    case Part::sl2vl:
      for (const unsigned input : write.indexes) {
        add(Attribute::sl2vl,
            write.form == Write::Form::wildcard ? mad::sl2vl_all_inputs_modifier(port.number)
                                                : mad::sl2vl_modifier(input, output_of(port)),
            mad::encode_sl2vl(lanes->map(input)));
        if (write.form == Write::Form::check) sets.back().method = mad::Method::get;
      }
      break;
    case Part::cc_table:
      for (const unsigned block : write.indexes)
        add(Attribute::congestion_control_table, block, cc->table[block]);
      break;
    case Part::cc_setting:
      add(setting_attribute(port), 0, cc->setting);
      break;
  }
  return sets;
}

bool kept(const PortAddress& port, const mad::Request& set, mad::Data reply) {
  if (set.attribute == Attribute::sl2vl) return std::ranges::equal(set.data, reply.first(set.data.size()));
  if (set.attribute != Attribute::vl_arbitration) return set.data == mad::canonical_cc(set.attribute, reply);
  // Only the entries that the device has: what it returns for the others is undefined.
  const unsigned block = ((set.modifier >> 16) - 1) % 2;
  const unsigned entries = entries_of(port, set.modifier >= mad::vl_arb_modifier(true, 0, 0));
  for (unsigned i = 0; i < mad::vl_arb_block_entries && block * mad::vl_arb_block_entries + i < entries;
       ++i) {
    if (!same_entry(mad::decode_vl_arb_entry(set.data, i), mad::decode_vl_arb_entry(reply, i))) return false;
  }
  return true;
}

}  // namespace ibshare::apply
