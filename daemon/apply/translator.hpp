#pragma once

#include <cassert>
#include <memory>
#include <unordered_map>

#include "apply/port_task.hpp"

namespace ibshare::apply {

// The pointers from Settings that a Desired was made from. Holding them keeps their addresses unique.
struct Sources {
  std::shared_ptr<const LaneTables> lanes;
  std::shared_ptr<const void> cc;
};

// Turns Settings into each port's Desired. Ports that share a value share the result.
class Translator {
 public:
  Translator(const Fabric& fabric, const Settings& settings) : fabric_(fabric), settings_(settings) {
    assert(settings.lanes.empty() || settings.lanes.size() == fabric.ports().size());
    assert(settings.adapters.empty() || settings.adapters.size() == fabric.ports().size());
    assert(settings.switches.empty() || settings.switches.size() == fabric.nodes().size());
  }

  [[nodiscard]] bool unchanged(PortId port, const Sources& known) const {
    const void* cc = switch_cc(port) ? static_cast<const void*>(switch_cc(port).get()) : adapter(port).get();
    return lanes(port) == known.lanes && cc == known.cc.get();
  }

  [[nodiscard]] Sources sources(PortId port) const {
    return {lanes(port), switch_cc(port) ? std::shared_ptr<const void>(switch_cc(port)) : adapter(port)};
  }

  Desired desired(PortId port) {
    return {translate(lanes_, lanes(port)),
            switch_cc(port) ? translate(cc_, switch_cc(port)) : translate(cc_, adapter(port))};
  }

 private:
  template <class State>
  using Cache = std::unordered_map<const void*, std::shared_ptr<const State>>;

  template <class State, class Value>
  static std::shared_ptr<const State> translate(Cache<State>& cache,
                                                const std::shared_ptr<const Value>& value) {
    if (!value) return nullptr;
    auto& state = cache[value.get()];
    if (!state) state = std::make_shared<const State>(state_of(*value));
    return state;
  }

  template <class Id, class Value>
  static const std::shared_ptr<const Value>& entry(const IdVector<Id, std::shared_ptr<const Value>>& all,
                                                   Id id, bool applies) {
    static const std::shared_ptr<const Value> none;
    return applies && !all.empty() ? all[id] : none;
  }

  [[nodiscard]] const std::shared_ptr<const LaneTables>& lanes(PortId port) const {
    return entry(settings_.lanes, port, fabric_[port].linked());
  }
  [[nodiscard]] const std::shared_ptr<const AdapterCc>& adapter(PortId port) const {
    return entry(settings_.adapters, port, fabric_[port].linked() && !fabric_.node_of(port).is_switch());
  }
  [[nodiscard]] const std::shared_ptr<const SwitchCc>& switch_cc(PortId port) const {
    return entry(settings_.switches, fabric_[port].node,
                 fabric_[port].number == 0 && fabric_.node_of(port).is_switch());
  }

  const Fabric& fabric_;
  const Settings& settings_;
  Cache<LaneState> lanes_;
  Cache<CcState> cc_;
};

}  // namespace ibshare::apply
