#pragma once

#include <cstddef>
#include <cstdint>
#include <ranges>
#include <string>
#include <type_traits>
#include <vector>

namespace ibshare {

// InfiniBand's own identifiers, in host byte order.
enum class Guid : std::uint64_t {};
enum class Lid : std::uint16_t {};
enum class Sl : std::uint8_t {};
enum class Vl : std::uint8_t {};

// Dense indexes into one Fabric or one Policy. They mean nothing in another: store GUIDs and names.
enum class NodeId : std::uint32_t {};
enum class PortId : std::uint32_t {};
enum class TenantId : std::uint32_t {};

inline constexpr PortId no_port{0xffffffff};
inline constexpr std::size_t sl_count = 16;
inline constexpr Lid last_unicast_lid{0xbfff};

template <class Id>
constexpr std::underlying_type_t<Id> raw(Id id) {
  return static_cast<std::underlying_type_t<Id>>(id);
}

constexpr bool is_unicast(Lid lid) { return lid != Lid{0} && lid <= last_unicast_lid; }

// "0x" and 16 digits.
std::string to_string(Guid guid);

// A vector that only its own kind of index can subscript.
template <class Id, class T>
class IdVector : public std::vector<T> {
 public:
  using std::vector<T>::vector;

  decltype(auto) operator[](Id id) { return std::vector<T>::operator[](raw(id)); }
  decltype(auto) operator[](Id id) const { return std::vector<T>::operator[](raw(id)); }

  [[nodiscard]] auto ids() const {
    return std::views::iota(std::uint32_t{0}, static_cast<std::uint32_t>(this->size())) |
           std::views::transform([](std::uint32_t index) { return Id{index}; });
  }
};

template <class T>
using ByNode = IdVector<NodeId, T>;
template <class T>
using ByPort = IdVector<PortId, T>;
template <class T>
using ByTenant = IdVector<TenantId, T>;

}  // namespace ibshare
