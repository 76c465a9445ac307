#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "fabric/ids.hpp"
#include "fabric/units.hpp"

namespace ibshare::mad {

// One LID-routed management datagram, in wire order.
struct Packet {
  Lid lid{};  // the far end: the destination of a request, the source of a reply
  std::array<std::uint8_t, 256> bytes{};
};

// The one way to the hardware. libibumad and the lab both stand behind it. It neither retries nor matches
// replies to requests, and it belongs to one thread.
class Transport {
 public:
  virtual ~Transport() = default;

  // False if the packet could not be queued.
  virtual bool send(const Packet& packet) = 0;
  // The next reply, or nothing once the deadline has passed.
  virtual std::optional<Packet> receive(TimePoint deadline) = 0;
  [[nodiscard]] virtual TimePoint now() const = 0;
};

}  // namespace ibshare::mad
