#pragma once

#include <bitset>
#include <vector>

#include "formats/port_tables.hpp"
#include "tables/arbiter.hpp"

namespace ibshare::tables {

// What a port ends up with when OpenSM programs tables as typed.
struct FittedPort {
  ArbiterSetup setup;
  std::optional<Sl2Vl> sl2vl;
  std::bitset<lane_count> lanes;  // those that can have traffic
  std::vector<Error> warnings;
};

// Weights wrap at 256, lanes wrap at the port's number, and entries past its table are lost; each with a
// warning. A size that `typed` leaves open is taken to be large enough. Lanes that can have traffic send
// `packet_bytes`.
FittedPort fit_to_port(const formats::TypedPort& typed, const std::array<int, lane_count>& packet_bytes);

}  // namespace ibshare::tables
