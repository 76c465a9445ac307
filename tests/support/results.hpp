#pragma once

#include <gmock/gmock.h>

#include <string>

#include "base/result.hpp"

namespace ibshare::testing {

// The error as the operator would read it.
template <class T>
std::string refusal(const Result<T>& result) {
  return result ? "accepted" : result.error().text();
}

}  // namespace ibshare::testing
