#include "routing/fat_tree.hpp"

#include <fmt/core.h>

#include <cmath>

namespace ibshare::routing {
namespace {

struct TreeSizes {
  int down = 0;  // of a leaf
  int up = 0;
  int hosts = 0;
  int leaves = 0;
  int pods = 1;
  int spines_per_pod = 0;
  int cores_per_plane = 0;  // a plane joins the same spine of every pod

  [[nodiscard]] int cores() const { return cores_per_plane * spines_per_pod; }
};

// The fewest switches that take `uplinks` cables from each of `below` switches, equally many from each.
int fewest_top_switches(int below, int uplinks, int radix) {
  int count = 1;
  while (uplinks % count != 0 || below * (uplinks / count) > radix) ++count;
  return count;
}

Result<TreeSizes> sizes_of(const FatTreeShape& shape) {
  if (shape.levels != 2 && shape.levels != 3)
    return fail({}, "a tree has 2 or 3 levels", "choose one of those");
  if (shape.radix < 2 || shape.radix > 254 || (shape.levels == 3 && shape.radix % 2 != 0)) {
    return fail({},
                fmt::format("cannot build {} levels from switches of {} ports", shape.levels, shape.radix),
                "choose a radix from 2 to 254, and an even one for 3 levels");
  }
  const double uplinks = shape.radix / (shape.taper + 1);
  if (!(shape.taper >= 1) || uplinks < 0.99 || std::abs(uplinks - std::round(uplinks)) > 0.01) {
    const int near = shape.taper >= 1 ? std::max(1, static_cast<int>(uplinks)) : shape.radix / 2;
    return fail({}, fmt::format("a taper of {:g}:1 does not divide {} ports", shape.taper, shape.radix),
                fmt::format("choose one like {}:{}", shape.radix - near, near));
  }
  TreeSizes sizes;
  sizes.up = static_cast<int>(std::lround(uplinks));
  sizes.down = shape.radix - sizes.up;
  const int half = shape.radix / 2;
  const int capacity = sizes.down * shape.radix * (shape.levels == 3 ? half : 1);
  sizes.hosts = shape.hosts == 0 ? capacity : shape.hosts;
  if (sizes.hosts < 1 || sizes.hosts > capacity) {
    return fail({}, fmt::format("this tree holds 1 to {} hosts, not {}", capacity, sizes.hosts),
                "raise the radix, the taper or the levels");
  }
  sizes.leaves = (sizes.hosts + sizes.down - 1) / sizes.down;
  sizes.spines_per_pod =
      shape.levels == 3 ? sizes.up : fewest_top_switches(sizes.leaves, sizes.up, shape.radix);
  if (shape.levels == 3) {
    sizes.pods = (sizes.leaves + half - 1) / half;
    sizes.cores_per_plane = fewest_top_switches(sizes.pods, half, shape.radix);
  }
  const int lids = sizes.hosts + sizes.leaves + sizes.pods * sizes.spines_per_pod + sizes.cores();
  if (lids > raw(last_unicast_lid)) {
    return fail({}, fmt::format("this tree needs {} LIDs, and a subnet has {}", lids, raw(last_unicast_lid)),
                "ask for fewer hosts");
  }
  return sizes;
}

std::vector<NodeId> add_tier(Fabric& fabric, std::string_view name, int count, NodeType type, int ports) {
  const bool is_switch = type == NodeType::switch_node;
  const std::size_t digits = std::max<std::size_t>(3, std::to_string(count).size());
  std::vector<NodeId> nodes;
  for (int number = 1; number <= count; ++number) {
    const std::size_t serial = fabric.nodes().size() + 1;
    // Locally administered GUIDs. ibsim gives an adapter's port the node's GUID plus its number.
    const std::uint64_t guid = 0x0200000000000000 + (serial << 8);
    const NodeId node =
        fabric.add_node(Guid{guid}, type, static_cast<std::uint8_t>(ports),
                        fmt::format("{}{:0{}}{}", name, number, digits, is_switch ? "" : " mlx5_0"));
    const unsigned addressed = is_switch ? 0 : 1;
    fabric.set_address(fabric.port(node, addressed), Guid{guid + addressed}, static_cast<Lid>(serial));
    nodes.push_back(node);
  }
  return nodes;
}

}  // namespace

Result<Fabric> fat_tree(const FatTreeShape& shape) {
  const auto sizes = sizes_of(shape);
  if (!sizes) return fail(sizes.error());
  Fabric fabric;
  const auto hosts = add_tier(fabric, "node", sizes->hosts, NodeType::adapter, 1);
  const auto leaves = add_tier(fabric, "leaf", sizes->leaves, NodeType::switch_node, shape.radix);
  const auto spines =
      add_tier(fabric, "spine", sizes->pods * sizes->spines_per_pod, NodeType::switch_node, shape.radix);
  const auto cores = add_tier(fabric, "core", sizes->cores(), NodeType::switch_node, shape.radix);

  // Cables from below take a switch's ports from 1 upwards.
  ByNode<unsigned> taken(fabric.nodes().size());
  const auto cable = [&](NodeId lower, int number, NodeId upper) {
    fabric.connect(fabric.port(lower, number), fabric.port(upper, ++taken[upper]), shape.link);
  };
  const int half = shape.radix / 2;
  for (int host = 0; host < sizes->hosts; ++host) cable(hosts[host], 1, leaves[host / sizes->down]);
  for (int leaf = 0; leaf < sizes->leaves; ++leaf) {
    const int first_spine = shape.levels == 3 ? leaf / half * sizes->spines_per_pod : 0;
    for (int up = 0; up < sizes->up; ++up)
      cable(leaves[leaf], sizes->down + up + 1, spines[first_spine + up % sizes->spines_per_pod]);
  }
  for (int spine = 0; shape.levels == 3 && spine < std::ssize(spines); ++spine) {
    const int first_core = spine % sizes->spines_per_pod * sizes->cores_per_plane;
    for (int up = 0; up < half; ++up)
      cable(spines[spine], half + up + 1, cores[first_core + up % sizes->cores_per_plane]);
  }
  return fabric;
}

}  // namespace ibshare::routing
