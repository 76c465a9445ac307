#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "fabric/ids.hpp"

namespace ibshare::lab {

// A directed-route SMP counts as `subnet` too.
enum class MadClass : std::uint8_t { subnet = 0x01, performance = 0x04, congestion = 0x21 };
enum class MadMethod : std::uint8_t { get = 1, set = 2 };

struct MadKind {
  MadClass mad_class{};
  MadMethod method{};
  std::uint16_t attribute = 0;
  NodeId device{};
  auto operator<=>(const MadKind&) const = default;
};

// An empty field matches everything.
struct MadFilter {
  std::optional<MadClass> mad_class;
  std::optional<MadMethod> method;
  std::optional<std::uint16_t> attribute;
  std::optional<NodeId> device;
};

// Requests sent to devices, answered or not.
struct MadCounts {
  std::map<MadKind, std::uint64_t> by_kind;

  [[nodiscard]] std::uint64_t count(const MadFilter& filter = {}) const {
    std::uint64_t total = 0;
    for (const auto& [kind, requests] : by_kind) {
      const MadKind wanted{filter.mad_class.value_or(kind.mad_class), filter.method.value_or(kind.method),
                           filter.attribute.value_or(kind.attribute), filter.device.value_or(kind.device)};
      if (kind == wanted) total += requests;
    }
    return total;
  }
};

}  // namespace ibshare::lab
