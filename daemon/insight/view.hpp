#pragma once

#include <fmt/core.h>

#include <kainjow/mustache.hpp>
#include <string>

#include "fabric/ids.hpp"

namespace ibshare::insight {

// What page.mustache is filled with. A value is plain text, which is escaped there, or a flag or a list.
using View = kainjow::mustache::data;
using Fields = kainjow::mustache::object;

// Adds to the list of that name, and sets the flag has_LIST.
inline void append(View& view, const std::string& list, const Fields& item) {
  if (!view[list].is_list()) {
    view[list] = View::type::list;
    view["has_" + list] = true;
  }
  view[list].push_back(item);
}

inline std::string fixed(double value, int decimals) { return fmt::format("{:.{}f}", value, decimals); }

// The style sheet's class for a tenant's colour. Colours repeat, and the default tenant has none.
inline std::string tenant_class(TenantId tenant) {
  constexpr unsigned colours = 8;
  return raw(tenant) == 0 ? "l0" : "t" + std::to_string((raw(tenant) - 1) % colours);
}

}  // namespace ibshare::insight
