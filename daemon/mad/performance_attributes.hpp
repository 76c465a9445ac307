#pragma once

#include <array>
#include <cstdint>

#include "mad/request.hpp"

// Performance management attributes. Every decoder takes 192 bytes.
namespace ibshare::mad {

inline constexpr std::uint8_t all_ports = 0xff;

// From ClassPortInfo.
struct PerformanceOffer {
  bool all_ports = false;
  bool extended = false;       // 64-bit data and packet counters
  bool wait = false;           // the 32-bit PortXmitWait
  bool extended_wait = false;  // the 64-bit one
};

// A counter that stands at its maximum is stuck, and reads as this whatever its width.
inline constexpr std::uint64_t stuck_counter = ~std::uint64_t{0};

struct PortCounters {
  std::uint8_t port = 0;
  std::uint64_t xmit_words = 0;  // 4 bytes each
  std::uint64_t rcv_words = 0;
  std::uint64_t xmit_packets = 0;
  std::uint64_t xmit_wait = 0;
};

PerformanceOffer decode_performance_offer(Data data);

// A Get of PortCounters, PortCountersExtended or PortXmitDataSL.
Request read_counters(Lid lid, Attribute attribute, std::uint8_t port);
// A Set that clears the 32-bit PortXmitWait and no other counter.
Request clear_xmit_wait(Lid lid, std::uint8_t port);
// A Set that clears PortXmitDataSL for the SLs whose bits are set.
Request clear_xmit_data_by_sl(Lid lid, std::uint8_t port, std::uint16_t sls);

PortCounters decode_port_counters(Data data);
PortCounters decode_extended_counters(Data data);
std::array<std::uint64_t, sl_count> decode_xmit_words_by_sl(Data data);

}  // namespace ibshare::mad
