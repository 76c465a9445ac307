#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fabric/ids.hpp"
#include "fabric/units.hpp"

namespace ibshare::mad {

enum class Class : std::uint8_t { subnet = 0x01, performance = 0x04, congestion = 0x21 };
enum class Method : std::uint8_t { get = 0x01, set = 0x02 };

// The management class in the high half, the attribute id in the low.
enum class Attribute : std::uint32_t {
  node_description = 0x01'0010,
  node_info = 0x01'0011,
  switch_info = 0x01'0012,
  port_info = 0x01'0015,
  pkey_table = 0x01'0016,
  sl2vl = 0x01'0017,
  vl_arbitration = 0x01'0018,
  forwarding_table = 0x01'0019,
  sm_info = 0x01'0020,
  // These three are NVIDIA's.
  vendor_capabilities = 0x01'ff17,
  adaptive_routing_info = 0x01'ff20,
  rate_limits = 0x01'ff82,  // QosConfigSL; the modifier is deduced to be the port's number
  performance_class_info = 0x04'0001,
  port_counters = 0x04'0012,
  port_counters_extended = 0x04'001d,
  port_xmit_data_sl = 0x04'0036,
  cc_class_info = 0x21'0001,
  congestion_info = 0x21'0011,
  congestion_log = 0x21'0013,
  switch_congestion_setting = 0x21'0014,
  ca_congestion_setting = 0x21'0016,
  congestion_control_table = 0x21'0017,
};

constexpr Class class_of(Attribute attribute) { return static_cast<Class>(raw(attribute) >> 16); }

using Bytes = std::vector<std::uint8_t>;
using Data = std::span<const std::uint8_t>;

struct Request {
  Lid lid{};
  Attribute attribute{};
  std::uint32_t modifier = 0;
  Method method = Method::get;
  Bytes data;  // the start of the attribute; the rest is sent as zeros
  // Devices may ignore this attribute, so no reply says nothing about the device's health.
  bool optional = false;
};

enum class Outcome : std::uint8_t {
  ok,
  refused,   // the device answered with an error status
  busy,      // it asked us to come back later, each time; that says nothing of the request
  no_reply,  // also what a wrong key looks like
  skipped,   // not sent or not waited for: cancelled, out of time, or a Set on a read-only engine
};

struct Reply {
  Outcome outcome = Outcome::skipped;
  std::uint16_t status = 0;
  TimePoint at{};
  Data data;  // the attribute; valid only during the callback

  [[nodiscard]] bool ok() const { return outcome == Outcome::ok; }
  // The one refusal worth remembering: of the version, method, attribute or modifier, or a redirection.
  [[nodiscard]] bool unsupported() const { return outcome == Outcome::refused && (status & 0x1eU) != 0; }
};

}  // namespace ibshare::mad
