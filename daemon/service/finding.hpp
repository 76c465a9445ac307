#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace ibshare::service {

// An error makes the daemon's state `degraded`.
enum class Severity : std::uint8_t { note, warning, error };

constexpr std::string_view to_string(Severity severity) {
  if (severity == Severity::note) return "note";
  return severity == Severity::warning ? "warning" : "error";
}

// Something that an operator should know about the daemon, for as long as it holds.
struct Finding {
  std::string id;  // stable, such as "qos-off"
  Severity severity = Severity::error;
  Error detail;
  bool blocks_writes = false;
};

using Findings = std::vector<Finding>;

// Why a request was not carried out.
struct Refusal {
  // The exit codes of ibshare.
  enum class Kind : std::uint8_t { no = 1, bad_input = 2 };

  // Implicit, so that a failed Result passes for bad input.
  Refusal(Error why, Kind as = Kind::bad_input) : error(std::move(why)), kind(as) {}

  Error error;
  Kind kind;
};

template <class T = void>
using Answer = tl::expected<T, Refusal>;

inline tl::unexpected<Refusal> refuse(Error why) {
  return tl::unexpected<Refusal>(Refusal(std::move(why), Refusal::Kind::no));
}

inline tl::unexpected<Refusal> refuse(std::string what, std::string remedy) {
  return refuse(Error{{}, std::move(what), std::move(remedy)});
}

}  // namespace ibshare::service
