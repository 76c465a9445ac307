#include "discover/inventory.hpp"

#include <algorithm>
#include <set>

#include "mad/performance_attributes.hpp"
#include "mad/subnet_attributes.hpp"

namespace ibshare::discover {
namespace {

class StockTaker {
 public:
  StockTaker(mad::Engine& engine, const Fabric& fabric) : engine_(engine), fabric_(fabric) {}

  Inventory take(const Survey& survey) {
    const std::set<PortId> silent(survey.unanswered.begin(), survey.unanswered.end());
    std::vector<PortId> ports;
    for (const PortId port : fabric_.ports().ids()) {
      if (carries_tenants(fabric_, port) && !silent.contains(port)) ports.push_back(port);
    }
    ByPort<int> lanes_offered(fabric_.ports().size());
    for_each(ports, [&](PortId port) {
      if (const auto [entry, fresh] = devices_.try_emplace(fabric_.lid_of(port)); fresh)
        ask_device(port, entry->second);
      get({fabric_.lid_of(port), mad::Attribute::port_info, fabric_[port].number},
          [&, port](mad::Data data) { lanes_offered[port] = mad::decode_port_info(data).lanes_offered; });
    });
    // Devices may ignore these questions, and waiting for each of thousands would take minutes. A few of
    // each model speak for all.
    std::map<Model, std::set<Lid>> asked;
    std::map<Model, PortKind> counters;
    for_each(ports, [&](PortId port) {
      const Model model = model_of(device(port));
      if (asked[model].size() < 3 && asked[model].insert(fabric_.lid_of(port)).second)
        ask_counters(port, counters[model]);
    });

    Inventory inventory{.adaptive = survey.adaptive};
    for (const PortId port : ports) {
      PortKind kind = device(port);
      const PortKind& counted = counters[model_of(kind)];
      for (const auto flag :
           {&PortKind::counters, &PortKind::extended_counters, &PortKind::wait_counter,
            &PortKind::extended_wait, &PortKind::all_ports_select, &PortKind::per_sl_counters})
        kind.*flag = counted.*flag;
      const PortCapabilities& offer = survey.capabilities[port];
      kind.lanes_offered = std::max<int>(lanes_offered[port], offer.lanes);
      kind.lanes = offer.lanes;
      kind.low_entries = offer.low_entries;
      kind.high_entries = offer.high_entries;
      kind.cc_table_entries = offer.cc_table_entries;
      kind.sl2vl = offer.sl2vl;
      kind.optimised_sl2vl = survey.optimised_sl2vl[fabric_[port].node];
      kind.cc = offer.cc;
      kind.rate_limiters = offer.rate_limits;
      inventory.groups[kind].push_back(inventory_key(fabric_, port));
    }
    for (auto& [kind, keys] : inventory.groups) std::ranges::sort(keys);
    return inventory;
  }

 private:
  using Model = std::tuple<bool, std::uint32_t, std::uint16_t, std::string>;

  static Model model_of(const PortKind& kind) {
    return {kind.on_switch, kind.vendor_id, kind.device_id, kind.firmware};
  }
  const PortKind& device(PortId port) const { return devices_.at(fabric_.lid_of(port)); }

  void for_each(const std::vector<PortId>& ports, const std::function<void(PortId)>& visit) {
    std::size_t next = 0;
    engine_.run({[&] {
      if (next == ports.size()) return false;
      visit(ports[next++]);
      return true;
    }});
  }

  void get(mad::Request request, std::function<void(mad::Data)> read) {
    request.optional = true;
    engine_.submit(std::move(request), [read = std::move(read)](const mad::Reply& reply) {
      if (reply.ok()) read(reply.data);
    });
  }

  void ask_device(PortId port, PortKind& kind) {
    const Lid lid = fabric_.lid_of(port);
    kind.on_switch = fabric_.node_of(port).is_switch();
    if (kind.on_switch) compare_maps(port, kind);
    get({lid, mad::Attribute::node_info}, [this, lid, &kind](mad::Data node) {
      std::tie(kind.vendor_id, kind.device_id) = mad::decode_model(node);
      if (!mad::made_by_nvidia(node)) return;
      get({lid, mad::Attribute::vendor_capabilities, mad::vendor_capabilities_modifier},
          [this, lid, &kind](mad::Data mask) {
            kind.adaptive_routing = kind.on_switch && offers(mask, mad::VendorCapability::adaptive_routing);
            kind.vendor_cc = offers(mask, mad::VendorCapability::congestion_control);
            get({lid, mad::Attribute::vendor_capabilities, mad::vendor_firmware_modifier},
                [&kind](mad::Data data) { kind.firmware = mad::decode_firmware(data); });
          });
    });
  }

  // Of one output, which is a sample: Gets can show that a switch keeps a map for each input, but not that
  // it does not.
  void compare_maps(PortId output, PortKind& kind) {
    const Node& node = fabric_.node_of(output);
    const auto first = std::make_shared<std::optional<Sl2Vl>>();
    for (unsigned input = 1; input <= node.port_count; ++input) {
      const PortId from = fabric_.port(fabric_[output].node, input);
      if (from == output || !fabric_[from].linked()) continue;
      get({fabric_.lid_of(output), mad::Attribute::sl2vl, mad::sl2vl_modifier(input, fabric_[output].number)},
          [first, &kind](mad::Data data) {
            if (!*first) *first = mad::decode_sl2vl(data);
            kind.maps_differ |= *first != mad::decode_sl2vl(data);
          });
    }
  }

  void ask_counters(PortId port, PortKind& kind) {
    const Lid lid = fabric_.lid_of(port);
    get({lid, mad::Attribute::performance_class_info}, [this, lid, port, &kind](mad::Data data) {
      const mad::PerformanceOffer offer = mad::decode_performance_offer(data);
      kind.counters = true;
      kind.extended_counters = offer.extended;
      kind.wait_counter = offer.wait || offer.extended_wait;
      kind.extended_wait = offer.extended_wait;
      kind.all_ports_select = offer.all_ports;
      get(mad::read_counters(lid, mad::Attribute::port_xmit_data_sl, fabric_[port].number),
          [&kind](mad::Data) { kind.per_sl_counters = true; });
    });
  }

  mad::Engine& engine_;
  const Fabric& fabric_;
  std::map<Lid, PortKind> devices_;
};

}  // namespace

Inventory take_inventory(mad::Engine& engine, const Fabric& fabric, const Survey& survey) {
  return StockTaker(engine, fabric).take(survey);
}

}  // namespace ibshare::discover
