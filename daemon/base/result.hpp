#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tl/expected.hpp>
#include <utility>

// Declares `name` as the value of a Result, or returns its error from the enclosing function.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define IBSHARE_TRY(name, expression)                                \
  auto name##_result = (expression);                                 \
  if (!name##_result) return ::ibshare::fail(name##_result.error()); \
  auto& name = *name##_result
// NOLINTEND(bugprone-macro-parentheses)

// Returns a Result's error, if it has one, from the enclosing function.
#define IBSHARE_CHECK(expression)                                                       \
  do {                                                                                  \
    if (auto checked = (expression); !checked) return ::ibshare::fail(checked.error()); \
  } while (false)

namespace ibshare {

// A place in an input file. Line 0 means the file as a whole.
struct Location {
  std::string file;
  int line = 0;
};

// Bad input or a failed operation. Our own bugs assert instead.
struct Error {
  // The exit codes of ibshare and ibshared. A refusal is a no to a request that is well formed.
  enum class Kind : std::uint8_t { refusal = 1, bad_input = 2 };

  Location where;
  std::string what;
  std::string remedy;
  Kind kind = Kind::bad_input;

  // "FILE:LINE: what is wrong; what to do", without the parts that are empty.
  [[nodiscard]] std::string text() const;
};

template <class T = void>
using Result = tl::expected<T, Error>;

inline tl::unexpected<Error> fail(Error error) { return tl::unexpected<Error>(std::move(error)); }

inline tl::unexpected<Error> fail(Location where, std::string what, std::string remedy) {
  return fail(Error{std::move(where), std::move(what), std::move(remedy)});
}

inline tl::unexpected<Error> refuse(Error error) {
  error.kind = Error::Kind::refusal;
  return fail(std::move(error));
}

inline tl::unexpected<Error> refuse(std::string what, std::string remedy) {
  return refuse({{}, std::move(what), std::move(remedy)});
}

template <class T>
std::optional<Error> error_of(const Result<T>& result) {
  return result ? std::nullopt : std::optional(result.error());
}

}  // namespace ibshare
