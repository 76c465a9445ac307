#pragma once

#include <string>
#include <string_view>

// A plan tells each tenant apart that congestion control is missing, and JSON keeps that. People are told
// once.
namespace ibshare::cli {

inline constexpr std::string_view missing_cc = "no congestion control or rate limiters";

// Of one of a tenant's notes.
inline bool tells_of_missing_cc(std::string_view note) { return note.starts_with(missing_cc); }

// The reason for a tenant's enforcement, for a fabric of which it has been said that no port has any.
inline std::string without_missing_cc(const std::string& reason) {
  return reason.substr(0, reason.find(", and that switch does no congestion control"));
}

}  // namespace ibshare::cli
