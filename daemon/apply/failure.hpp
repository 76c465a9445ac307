#pragma once

#include <cstdint>
#include <string_view>

namespace ibshare::apply {

// Why a port is not known to hold what it should.
enum class Failure : std::uint8_t {
  no_reply,
  refused,
  not_kept,
  not_offered,
  not_saved,
  cancelled,
  observing
};

// A phrase for operators, such as "no reply".
std::string_view to_string(Failure failure);

}  // namespace ibshare::apply
