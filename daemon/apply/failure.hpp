#pragma once

#include <array>
#include <string_view>

#include "fabric/ids.hpp"

namespace ibshare::apply {

// Why a port is not known to hold what it should.
enum class Failure : std::uint8_t {
  no_reply,
  refused,
  not_kept,
  one_map,
  not_offered,
  not_saved,
  cancelled,
  observing
};

// A device is taken to reject a Set that it has left unanswered in this many syncs in which no Get was lost.
inline constexpr unsigned most_dropped_sets = 3;

constexpr std::string_view to_string(Failure failure) {
  constexpr std::array phrases{"no reply",
                               "refused by the device",
                               "the device kept other values",
                               "the switch keeps one SL2VL map for all inputs",
                               "not offered by the device, or turned off",
                               "its original settings could not be saved",
                               "interrupted",
                               "only observing"};
  return phrases.at(raw(failure));
}

}  // namespace ibshare::apply
