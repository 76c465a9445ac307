#pragma once

#include <endian.h>
#include <iba/ib_types.h>

#include <array>
#include <cstring>
#include <span>

#include "fabric/ids.hpp"

namespace ibshare::lab {

// NVIDIA's attributes of the subnet class.
inline constexpr std::uint16_t first_vendor_attribute = 0xff00;
inline constexpr std::uint16_t general_info = 0xff17;
inline constexpr std::uint16_t adaptive_routing_info = 0xff20;
inline constexpr std::uint16_t qos_config_sl = 0xff82;

// In wire order, as ib_types.h gives its constants.
using MadStatus = ib_net16_t;
inline constexpr MadStatus mad_ok = 0;

// A MAD that an agent turns into its reply in place. Attributes are copied, since the bytes are not aligned.
class Request {
 public:
  // Subnet, performance and CC attributes all start here; only the congestion log starts earlier.
  static constexpr std::size_t data_offset = 64;

  Request(PortId addressed, std::span<std::uint8_t, 256> bytes)
      : port(addressed), bytes_(bytes), header_(read<ib_mad_t>(0)) {}

  [[nodiscard]] const ib_mad_t& header() const { return header_; }
  [[nodiscard]] bool is_set() const { return header_.method == IB_MAD_METHOD_SET; }
  [[nodiscard]] ib_net16_t attribute() const { return header_.attr_id; }
  [[nodiscard]] std::uint32_t modifier() const { return be32toh(header_.attr_mod); }
  // M_Key or CC_Key.
  [[nodiscard]] std::uint64_t key() const { return be64toh(read<ib_net64_t>(sizeof(ib_mad_t))); }

  template <class T>
  [[nodiscard]] T read(std::size_t offset = data_offset) const {
    T value;
    std::memcpy(&value, bytes_.subspan(offset, sizeof value).data(), sizeof value);
    return value;
  }
  template <class T>
  MadStatus reply(const T& value, std::size_t offset = data_offset) {
    std::memcpy(bytes_.subspan(offset, sizeof value).data(), &value, sizeof value);
    return mad_ok;
  }

  PortId port;  // an end port, or a switch's port 0

 private:
  std::span<std::uint8_t, 256> bytes_;
  ib_mad_t header_;
};

}  // namespace ibshare::lab
