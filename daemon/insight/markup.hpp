#pragma once

#include <string>
#include <string_view>

#include "fabric/topology.hpp"

namespace ibshare::insight {

// Any text, made safe both between tags and in a quoted attribute.
inline std::string escaped(std::string_view text) {
  std::string out;
  for (const char byte : printable(text)) {
    if (std::string_view("&<>\"'").find(byte) == std::string_view::npos) {
      out += byte;
    } else {
      out += "&#" + std::to_string(byte) + ";";
    }
  }
  return out;
}

// The style sheet's class for a tenant's colour. Colours repeat, and the default tenant has none.
inline std::string tenant_class(TenantId tenant) {
  constexpr unsigned colours = 8;
  return raw(tenant) == 0 ? "l0" : "t" + std::to_string((raw(tenant) - 1) % colours);
}

}  // namespace ibshare::insight
