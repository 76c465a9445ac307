#include "runner/site_tables.hpp"

#include "apply/port_io.hpp"

namespace ibshare::runner {

void learn_site_tables(mad::Engine& engine, const Fabric& fabric, const Survey& survey,
                       const apply::Originals& originals, SiteTables& known) {
  // A few, in case one does not answer.
  constexpr int most_tries = 3;
  std::map<SiteTables::key_type, int> tries;
  for (const bool stored : {true, false}) {
    for (const PortId port : fabric.ports().ids()) {
      const Node& node = fabric.node_of(port);
      const PortCapabilities& offer = survey.capabilities[port];
      const SiteTables::key_type kind(node.is_switch(), offer.lanes);
      if (!fabric[port].linked() || !offer.has_lanes() || known.contains(kind)) continue;
      // Input 0 carries no tenant's traffic, and no port is its own input.
      const unsigned input = !node.is_switch() ? 0 : fabric[port].number == 1 ? 2 : 1;
      const auto note = [&](const apply::LaneState& lanes) {
        known[kind] = {lanes.low, lanes.high, lanes.map(input)};
      };
      if (stored) {
        const auto original = originals.find(key_of(fabric, port));
        if (original != originals.end() && original->second.lanes) note(*original->second.lanes);
      } else if (tries[kind]++ < most_tries) {
        const apply::PortAddress address{fabric.lid_of(port), fabric[port].number,
                                         node.is_switch() ? node.port_count : std::uint8_t{0}, false, offer};
        apply::read_lanes(engine, address, input, [&](const apply::Attempt<apply::LaneState>& lanes) {
          if (lanes) note(*lanes);
        });
        engine.run();
      }
    }
  }
}

}  // namespace ibshare::runner
