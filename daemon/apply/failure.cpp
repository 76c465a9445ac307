#include "apply/failure.hpp"

#include <array>

#include "fabric/ids.hpp"

namespace ibshare::apply {

std::string_view to_string(Failure failure) {
  constexpr std::array<std::string_view, 7> phrases{
      "no reply",
      "refused by the device",
      "the device kept other values",
      "not offered by the device, or turned off",
      "its original settings could not be saved",
      "interrupted",
      "only observing",
  };
  return phrases.at(raw(failure));
}

}  // namespace ibshare::apply
