#pragma once

// For this folder's codecs only: libibmad's field tables, on constant buffers.

#include <infiniband/mad.h>

#include <cstdint>

#include "mad/request.hpp"

namespace ibshare::mad {

// libibmad reads whole aligned 32-bit words, so an offset must be a multiple of 4.
inline std::uint32_t field(Data data, MAD_FIELDS name, std::size_t offset = 0) {
  return mad_get_field(const_cast<std::uint8_t*>(data.data()), static_cast<int>(offset), name);
}

inline std::uint64_t field64(Data data, MAD_FIELDS name) {
  return mad_get_field64(const_cast<std::uint8_t*>(data.data()), 0, name);
}

inline void put(std::span<std::uint8_t> data, MAD_FIELDS name, std::uint32_t value, std::size_t offset = 0) {
  mad_set_field(data.data(), static_cast<int>(offset), name, value);
}

}  // namespace ibshare::mad
