#pragma once

#include <span>
#include <string>

#include "fabric/topology.hpp"

namespace ibshare {

// "a, b, c and 4 more"
template <class Item, class Name>
std::string name_a_few(std::span<const Item> items, Name name) {
  constexpr std::size_t named = 3;
  std::string text;
  for (std::size_t i = 0; i < std::min(named, items.size()); ++i) {
    if (i > 0) text += i + 1 == items.size() ? " and " : ", ";
    text += name(items[i]);
  }
  return items.size() > named ? text + " and " + std::to_string(items.size() - named) + " more" : text;
}

inline std::string some_of(std::span<const std::string> names) { return name_a_few(names, printable); }

inline std::string some_ports(const Fabric& fabric, std::span<const PortId> ports) {
  return name_a_few(ports, [&](PortId port) { return fabric.name(port); });
}

}  // namespace ibshare
