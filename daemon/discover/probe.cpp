#include "discover/probe.hpp"

#include <algorithm>
#include <set>

#include "fabric/port_key.hpp"
#include "mad/congestion_attributes.hpp"
#include "mad/subnet_attributes.hpp"

namespace ibshare::discover {

// CCTI_Min has 8 bits, so no more of a table can be used for caps.
constexpr unsigned most_cc_blocks = 4;
// Many devices without congestion control say nothing at all. One that answers SMPs but is silent in this
// many probes is taken to have none.
constexpr int cc_probes = 2;
// A model without it comes in numbers. So few among others that have it may only be behind lossy links.
constexpr int most_doubted = 16;

template <class T>
struct Answer {
  std::optional<T> value;
  bool fresh = false;
};

struct CcOffer {
  bool offered = false;
  unsigned table_blocks = 0;
};

struct ProbeRecord {
  PortKey key;
  PortKey peer;
  Answer<mad::PortInfo> info;
  // These are on the port that has the LID.
  Answer<bool> optimised;
  Answer<bool> adaptive;
  Answer<CcOffer> cc;
  Answer<bool> limiters;
  int cc_silences = 0;
  int limiter_silences = 0;
  bool cc_put_off = false;  // it answered, but neither yes nor no

  void hear(CcOffer offer) {
    cc = {offer, true};
    cc_put_off = false;
    cc_silences = 0;
  }
  void expire() {
    info.fresh = optimised.fresh = adaptive.fresh = cc.fresh = limiters.fresh = false;
    cc_silences = limiter_silences = 0;
  }
};

class Prober::State {
 public:
  State(mad::Engine& engine, ProbeOptions options) : engine_(engine), options_(options) {}

  Survey probe(const Fabric& fabric) {
    fabric_ = &fabric;
    engine_.set_fabric(fabric);
    records_ = carry_over(std::move(records_), fabric);
    for (const PortId port : records_.ids()) {
      ProbeRecord& record = records_[port];
      if (other_lanes.erase(record.key) > 0) record.info.fresh = false;
      if (record.peer == peer_key(fabric, port)) continue;
      record = {record.key, peer_key(fabric, port)};
    }
    for_each_port([this](PortId port) { ask_subnet_agent(port); });
    bool doubtful = false;
    if (options_.cc) {
      // ibsim hands a class that it does not know to the manager's process, which can crash on it.
      for_each_port([this](PortId port) { ask_cc_agent(port, false); });
      const bool seen = std::ranges::any_of(
          records_, [](const ProbeRecord& record) { return record.cc.value && record.cc.value->offered; });
      for_each_port([&](PortId port) { seen ? ask_cc_agent(port, true) : rule_out_cc(port); });
      const auto silent = [](const ProbeRecord& record) { return record.cc_silences >= cc_probes; };
      doubtful = seen && std::ranges::count_if(records_, silent) <= most_doubted &&
                 std::ranges::any_of(records_, silent);
      for (ProbeRecord& record : records_) record.cc.fresh &= !doubtful || !silent(record);
      doubtful |= std::ranges::any_of(records_, &ProbeRecord::cc_put_off);
    }
    return survey(doubtful);
  }

  void forget() {
    for (ProbeRecord& record : records_) record.expire();
    one_map.clear();
    cc_rejected.clear();
    limits_rejected.clear();
    limits_overwritten.clear();
  }

  std::set<PortKey> other_lanes;
  std::set<Guid> one_map;
  std::set<PortKey> cc_rejected;
  std::set<PortKey> limits_rejected;
  std::set<PortKey> limits_overwritten;

 private:
  [[nodiscard]] bool on_switch(PortId port) const { return fabric_->node_of(port).is_switch(); }
  [[nodiscard]] PortId agent_port(PortId port) const {
    return on_switch(port) ? fabric_->node_of(port).port0 : port;
  }
  [[nodiscard]] bool in_use(PortId port) const {
    return (*fabric_)[port].linked() || (on_switch(port) && (*fabric_)[port].number == 0);
  }

  template <class Visit>
  void for_each_port(Visit visit) {
    std::uint32_t next = 0;
    engine_.run({[&] {
      if (next == records_.size() || engine_.cancelled()) return false;
      if (const PortId port{next++}; in_use(port)) visit(port);
      return true;
    }});
  }

  void ask_subnet_agent(PortId port) {
    ProbeRecord& record = records_[port];
    const Lid lid = fabric_->lid_of(port);
    const unsigned number = (*fabric_)[port].number;
    if (!record.info.fresh) {
      engine_.submit({lid, mad::Attribute::port_info, number}, [&record](const mad::Reply& reply) {
        if (!reply.ok()) return;
        // Until the manager has armed a link, its lanes are not settled.
        const mad::PortInfo info = mad::decode_port_info(reply.data);
        record.info = {info, info.active || record.key.number == 0};
      });
    }
    if (number == 0 && !record.optimised.fresh) {
      engine_.submit({lid, mad::Attribute::switch_info}, [&record](const mad::Reply& reply) {
        if (reply.ok()) record.optimised = {mad::decode_switch_info(reply.data).optimised_sl2vl, true};
      });
    }
    if (number == 0 && !options_.adaptive && !record.adaptive.fresh) ask_about_routing(lid, record.adaptive);
    if (limiter_question_open(port)) ask_about_limiters(lid, record);
  }

  [[nodiscard]] bool limiter_question_open(PortId port) const {
    return options_.rate_limiters && !on_switch(port) && !records_[port].limiters.fresh;
  }

  // Each question is put only if the answer before it shows that the device will understand.
  void ask_about_limiters(Lid lid, ProbeRecord& record) {
    const auto ask = [this, lid, &record](mad::Attribute attribute, std::uint32_t modifier, auto then) {
      engine_.submit({.lid = lid, .attribute = attribute, .modifier = modifier, .optional = true},
                     [&record, then](const mad::Reply& reply) {
                       if (reply.ok()) return then(reply.data);
                       if (reply.outcome == mad::Outcome::refused) record.limiters = {false, true};
                       if (reply.outcome == mad::Outcome::no_reply && ++record.limiter_silences >= cc_probes)
                         record.limiters = {record.limiters.value.value_or(false), true};
                     });
    };
    engine_.submit({lid, mad::Attribute::node_info}, [ask, &record](const mad::Reply& node) {
      if (!node.ok()) return;
      if (!mad::made_by_nvidia(node.data)) return void(record.limiters = {false, true});
      ask(mad::Attribute::vendor_capabilities, mad::vendor_capabilities_modifier,
          [ask, &record](mad::Data mask) {
            if (!mad::offers(mask, mad::VendorCapability::rate_limits))
              return void(record.limiters = {false, true});
            ask(mad::Attribute::rate_limits, record.key.number, [&record](mad::Data) {
              record.limiters = {true, true};
            });
          });
    });
  }

  // Another vendor may mean something else by that attribute.
  void ask_about_routing(Lid lid, Answer<bool>& adaptive) {
    engine_.submit({lid, mad::Attribute::node_info}, [this, lid, &adaptive](const mad::Reply& node) {
      if (!node.ok()) return;
      if (!mad::made_by_nvidia(node.data)) return void(adaptive = {false, true});
      const auto ask = [this, lid, &adaptive](mad::Attribute attribute, std::uint32_t modifier, auto then) {
        engine_.submit({.lid = lid, .attribute = attribute, .modifier = modifier, .optional = true},
                       [&adaptive, then](const mad::Reply& reply) {
                         if (reply.ok()) return then(reply.data);
                         if (reply.outcome != mad::Outcome::skipped && reply.outcome != mad::Outcome::busy)
                           adaptive = {false, true};
                       });
      };
      ask(mad::Attribute::vendor_capabilities, mad::vendor_capabilities_modifier,
          [ask, &adaptive](mad::Data mask) {
            if (!mad::offers(mask, mad::VendorCapability::adaptive_routing))
              return void(adaptive = {false, true});
            ask(mad::Attribute::adaptive_routing_info, 0, [&adaptive](mad::Data info) {
              adaptive = {mad::decode_adaptive_routing_on(info), true};
            });
          });
    });
  }

  [[nodiscard]] bool cc_question_open(PortId port, bool managers) const {
    const ProbeRecord& record = records_[port];
    return agent_port(port) == port && !record.cc.fresh && record.info.value &&
           record.info.value->runs_manager == managers;
  }

  // Where no device has congestion control, silence is no reason to have the caller probe again.
  void rule_out_cc(PortId port) {
    if (cc_question_open(port, true) || cc_question_open(port, false)) records_[port].cc.value = CcOffer{};
  }

  // ClassPortInfo comes first: ibsim takes the other congestion MADs for SMPs, and refuses only this one.
  void ask_cc_agent(PortId port, bool managers) {
    if (!cc_question_open(port, managers)) return;
    ProbeRecord& record = records_[port];
    const Lid lid = fabric_->lid_of(port);
    const auto failed = [this, lid, &record](const mad::Reply& reply) {
      if (reply.unsupported()) return record.hear({});
      record.cc_put_off = reply.status != 0;
      if (record.cc_put_off) record.cc.value = record.cc.value.value_or(CcOffer{});
      if (reply.outcome != mad::Outcome::no_reply) return;
      engine_.submit({lid, mad::Attribute::node_info}, [&record](const mad::Reply& alive) {
        if (alive.ok() && ++record.cc_silences >= cc_probes)
          record.cc = {record.cc.value.value_or(CcOffer{}), true};
      });
    };
    engine_.submit(
        {lid, mad::Attribute::cc_class_info}, [this, lid, failed, &record](const mad::Reply& reply) {
          if (!reply.ok()) return failed(reply);
          engine_.submit({lid, mad::Attribute::congestion_info}, [failed, &record](const mad::Reply& info) {
            if (!info.ok()) return failed(info);
            record.hear({true, std::min(mad::decode_cc_table_blocks(info.data), most_cc_blocks)});
          });
        });
  }

  [[nodiscard]] PortCapabilities capabilities(PortId port) const {
    const ProbeRecord& agent = records_[agent_port(port)];
    const auto& info = records_[port].info.value;
    PortCapabilities found;
    if (!info || !agent.info.value) return found;
    found.lanes = info->lanes;
    // A one-lane port may advertise tables and then reject access to them.
    if (info->lanes > 1 && (*fabric_)[port].linked()) {
      found.low_entries = info->low_entries;
      found.high_entries = info->high_entries;
      found.sl2vl = agent.info.value->sl_mapping;
    }
    const CcOffer cc = agent.cc.value.value_or(CcOffer{});
    if (!on_switch(port)) found.cc_table_entries = cc.table_blocks * mad::cc_block_entries;
    found.cc = cc.offered && (on_switch(port) || cc.table_blocks > 0);
    found.cc_rejected = cc_rejected.contains(agent.key) && std::exchange(found.cc, false);
    found.by_input = options_.by_input && on_switch(port) && !one_map.contains(agent.key.node);
    found.rate_limits =
        agent.limiters.value == true && !limits_rejected.contains(agent.key) && limits_overwritten.empty();
    return found;
  }

  [[nodiscard]] Survey survey(bool doubtful) const {
    Survey result{Capabilities(records_.size()), ByNode<bool>(fabric_->nodes().size())};
    result.doubtful = doubtful;
    result.adaptive = options_.adaptive.value_or(std::ranges::any_of(
        records_, [](const ProbeRecord& record) { return record.adaptive.value == true; }));
    for (const PortId port : records_.ids()) {
      if (!in_use(port)) continue;
      const ProbeRecord& record = records_[port];
      const bool is_agent = agent_port(port) == port;
      result.capabilities[port] = capabilities(port);
      if (is_agent && one_map.contains(record.key.node)) result.one_map.push_back(port);
      if (is_agent && result.capabilities[port].cc_rejected) result.cc_rejected.push_back(port);
      if (limits_rejected.contains(record.key)) result.limits_rejected.push_back(port);
      if (limits_overwritten.contains(record.key)) result.limits_overwritten.push_back(port);
      if (record.optimised.value == true) result.optimised_sl2vl[(*fabric_)[port].node] = true;
      if (is_agent && record.info.value && record.info.value->runs_manager) {
        result.managers.push_back(fabric_->lid_of(port));
      }
      const bool open = !record.info.fresh || limiter_question_open(port) ||
                        (record.key.number == 0 &&
                         !(record.optimised.fresh && (options_.adaptive || record.adaptive.fresh))) ||
                        (is_agent && options_.cc && !record.cc.value);
      if (open) result.unanswered.push_back(port);
    }
    return result;
  }

  mad::Engine& engine_;
  ProbeOptions options_;
  const Fabric* fabric_ = nullptr;
  ByPort<ProbeRecord> records_;
};

Prober::Prober(mad::Engine& engine, ProbeOptions options)
    : state_(std::make_unique<State>(engine, options)) {}
Prober::~Prober() = default;

Survey Prober::probe(const Fabric& fabric) { return state_->probe(fabric); }
void Prober::forget() { state_->forget(); }
void Prober::note_one_map(PortKey port) { state_->one_map.insert(port.node); }
void Prober::note_other_lanes(PortKey port) { state_->other_lanes.insert(port); }
void Prober::note_cc_rejected(PortKey port) { state_->cc_rejected.insert(port); }
void Prober::note_limits_rejected(PortKey port) { state_->limits_rejected.insert(port); }
void Prober::note_limits_overwritten(PortKey port) { state_->limits_overwritten.insert(port); }

}  // namespace ibshare::discover
