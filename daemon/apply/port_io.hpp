#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "apply/diff.hpp"
#include "apply/failure.hpp"
#include "fabric/subnet.hpp"
#include "mad/engine.hpp"

// The MADs that read and write one port. They run inside the engine's next run.
namespace ibshare::apply {

struct PortAddress {
  Lid lid{};
  std::uint8_t number = 0;
  std::uint8_t switch_ports = 0;  // 0 on an adapter
  bool optimised = false;
  PortCapabilities offer;

  [[nodiscard]] bool on_switch() const { return switch_ports > 0; }
  // Input ports without a link count too, so that a new link finds its maps in place.
  [[nodiscard]] PortShape shape() const { return {offer.low_entries, switch_ports + 1U, optimised}; }
};

template <class T>
using Attempt = tl::expected<T, Failure>;
template <class T>
using Then = std::function<void(Attempt<T>)>;

// With `one_input`, only that input port's map is read.
void read_lanes(mad::Engine& engine, const PortAddress& port, std::optional<unsigned> one_input,
                Then<LaneState> then);
void read_cc(mad::Engine& engine, const PortAddress& port, Then<CcState> then);

// The Sets of one step.
std::vector<mad::Request> requests_for(const PortAddress& port, const Write& write, const LaneState* observed,
                                       const LaneState* lanes, const CcState* cc);
// Whether the reply to a Set shows the values that it carried.
bool kept(const PortAddress& port, const mad::Request& set, mad::Data reply);
// For a reply that is not ok.
Failure failure_of(const mad::Reply& reply);

}  // namespace ibshare::apply
