#pragma once

#include <cstdint>

#include "mad/keys.hpp"
#include "mad/request.hpp"
#include "mad/transport.hpp"

namespace ibshare::mad {

// The common header of a MAD that came in.
struct Header {
  std::uint32_t tid = 0;  // the low half: the kernel and ibsim both overwrite the high one
  bool response = false;
  bool get_response = false;
  Attribute attribute{};
  std::uint32_t modifier = 0;
  std::uint16_t status = 0;

  [[nodiscard]] bool busy() const { return (status & 1U) != 0; }
};

// The key is the M_Key or the CC_Key, as the class needs; both stand in the same place.
Packet encode(const Request& request, std::uint32_t tid, Key key);
Header decode_header(const Packet& packet);
Data attribute_data(const Packet& packet, Attribute attribute);

}  // namespace ibshare::mad
