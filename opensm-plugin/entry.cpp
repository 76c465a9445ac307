// The C++ side of opensm.h. No exception may travel into OpenSM's frames.
#include <cstdlib>
#include <exception>

#include "mad/umad_transport.hpp"
#include "opensm-plugin/daemon_link.hpp"
#include "opensm-plugin/opensm.h"
#include "opensm-plugin/snapshot_builder.hpp"

namespace ibshare::plugin {
namespace {

// Lets a visitor call C++ code, and holds an exception back until OpenSM's lock is released.
template <class Target>
struct Visit {
  Target target;
  std::exception_ptr failure;

  template <class Action>
  static void step(void* context, Action action) {
    auto& visit = *static_cast<Visit*>(context);
    try {
      if (!visit.failure) action(visit.target);
    } catch (...) {
      visit.failure = std::current_exception();
    }
  }

  bool run(osm_opensm* osm, ibshare_visitor visitor, bool wait) {
    visitor.context = this;
    const bool visited = ibshare_osm_visit(osm, &visitor, wait);
    if (failure) std::rethrow_exception(failure);
    return visited;
  }
};

wire::Snapshot read_snapshot(osm_opensm* osm) {
  using Building = Visit<SnapshotBuilder>;
  const auto add = [](void* context, const auto* item) {
    Building::step(context, [&](SnapshotBuilder& builder) { builder.add(*item); });
  };
  const auto member = [](void* context, std::uint16_t pkey, std::uint64_t node, std::uint8_t number) {
    Building::step(context, [&](SnapshotBuilder& builder) {
      builder.add_member(pkey, {Guid{node}, number});
    });
  };
  const auto site_sl = [](void* context, std::uint8_t sl) {
    Building::step(context, [&](SnapshotBuilder& builder) { builder.add_site_sl(sl); });
  };
  Building visit;
  visit.run(osm, {.node = add, .port = add, .member = member, .site_sl = site_sl}, true);
  return visit.target.finish();
}

void read_manager(osm_opensm* osm, wire::Manager& manager) {
  const ibshare_manager now = ibshare_osm_manager(osm);
  manager.state = now.standby ? wire::ManagerState::standby : wire::ManagerState::discovering;
  if (now.master) manager.state = wire::ManagerState::master;
  manager.version = now.version;
  manager.port_guid = Guid{now.port_guid};
  manager.qos = now.qos;
  manager.congestion_control = now.congestion_control;

  using Listing = Visit<std::vector<Guid>>;
  const auto other = [](void* context, std::uint64_t guid) {
    Listing::step(context, [&](std::vector<Guid>& guids) { guids.push_back(Guid{guid}); });
  };
  Listing visit;
  if (visit.run(osm, {.other_manager = other}, false)) manager.other_managers = std::move(visit.target);
}

std::vector<std::pair<NodeId, std::string>> read_new_descriptions(osm_opensm* osm, const Fabric& fabric) {
  struct Changes {
    const Fabric& fabric;
    std::vector<std::pair<NodeId, std::string>> found;
  };
  const auto compare = [](void* context, const ibshare_node* node) {
    Visit<Changes>::step(context, [&](Changes& changes) {
      const auto id = changes.fabric.find_node(Guid{node->guid});
      if (id && changes.fabric[*id].description != node->description) {
        changes.found.emplace_back(*id, node->description);
      }
    });
  };
  Visit<Changes> visit{{fabric}};
  visit.run(osm, {.node = compare}, false);
  return std::move(visit.target.found);
}

Result<std::unique_ptr<mad::Transport>> open_counter_transport(Guid port, Duration timeout) {
  return mad::UmadTransport::open({.port = {.guid = port},
                                   .classes = {mad::Class::performance, mad::Class::congestion},
                                   .timeout = timeout});
}

// Beside OpenSM's own caches, of which each subnet's instance has its own.
std::filesystem::path table_file() {
  const char* directory = std::getenv("OSM_CACHE_DIR");
  return std::filesystem::path(directory != nullptr && *directory != '\0' ? directory : "/var/cache/opensm") /
         "ibshare-tables";
}

struct Plugin {
  explicit Plugin(osm_opensm* opensm) : osm(opensm), tables(table_file()) {
    if (const auto loaded = tables.load(); !loaded) ibshare_osm_log(osm, loaded.error().text().c_str());
    Host host{
        .read_manager = [opensm](wire::Manager& manager) { read_manager(opensm, manager); },
        .new_descriptions = [opensm](const Fabric& fabric) { return read_new_descriptions(opensm, fabric); },
        .log = [opensm](const std::string& text) { ibshare_osm_log(opensm, text.c_str()); },
        .open_transport = open_counter_transport};
    link.emplace(std::move(host), tables, wire::run_dir() / wire::plugin_socket_name);
  }

  osm_opensm* osm;
  TableStore tables;
  std::optional<DaemonLink> link;
  std::vector<PortKey> rewritten;  // in the sweep under way
  // What the sweep under way is given. OpenSM asks for a port's weights long before its map, and the link's
  // thread may replace the tables in between. Pinned at the first look-up, which is after routing, so that
  // they are fresh and so that a reroute, which no event announces, is covered too.
  std::shared_ptr<const wire::Tables> pinned;
};

// Not a static object: if OpenSM calls exit(), its destructor would run among OpenSM's live threads.
Plugin* instance = nullptr;

template <class Action>
bool guarded(osm_opensm* osm, Action action) {
  try {
    action();
    return true;
  } catch (const std::exception& exception) {
    ibshare_osm_log(osm, exception.what());
    return false;
  }
}

void copy_table(const VlArbTable& table, ibshare_vlarb& out) {
  out.length = std::min<std::size_t>(table.size(), ibshare_vlarb_entries);
  for (unsigned i = 0; i < out.length; ++i) {
    out.vl[i] = raw(table[i].vl);
    out.weight[i] = table[i].weight;
  }
}

}  // namespace
}  // namespace ibshare::plugin

using namespace ibshare;
using namespace ibshare::plugin;

bool ibshare_start(osm_opensm* osm) {
  return guarded(osm, [&] { instance = new Plugin(osm); });
}

void ibshare_stop() { delete std::exchange(instance, nullptr); }

void ibshare_subnet_ready(const char* routing_engine, bool engine_owns_lanes) {
  instance->pinned.reset();
  guarded(instance->osm, [&] {
    instance->link->publish({read_snapshot(instance->osm), routing_engine, engine_owns_lanes,
                             std::exchange(instance->rewritten, {})});
  });
}

void ibshare_sweep_begins() { instance->pinned.reset(); }

bool ibshare_has_tables() { return !instance->tables.current()->ports.empty(); }

bool ibshare_find_lanes(std::uint64_t node_guid, std::uint8_t number, ibshare_lanes* lanes) {
  auto& tables = instance->pinned;
  if (!tables) tables = instance->tables.current();
  const LaneTables* found = tables->find({Guid{node_guid}, number});
  if (found == nullptr) return false;
  lanes->confirmed = tables->confirmed;
  copy_table(found->low, lanes->low);
  copy_table(found->high, lanes->high);
  const auto copy_map = [&](const Sl2Vl& map, unsigned input) {
    for (std::size_t sl = 0; sl < sl_count; sl += 2)
      lanes->sl2vl[input][sl / 2] = raw(map[sl]) << 4 | raw(map[sl + 1]);
  };
  copy_map(found->sl2vl, 0);
  for (unsigned input = 1; input < ibshare_inputs; ++input)
    std::ranges::copy(lanes->sl2vl[0], lanes->sl2vl[input]);
  for (const InputLane own : found->by_input) copy_map(found->map_from(own.input), own.input);
  // Every lane that a map names has weight.
  lanes->needed = 1;
  for (const VlArbTable* table : {&found->low, &found->high}) {
    for (const VlArbEntry entry : *table) {
      if (entry.weight > 0) lanes->needed = std::max(lanes->needed, raw(entry.vl) + 1U);
    }
  }
  return true;
}

void ibshare_note_rewrite(std::uint64_t node_guid, std::uint8_t number) {
  // Bounds the list while sweep after sweep fails to finish. The daemon's read-back finds the rest.
  constexpr std::size_t max_names = 1 << 20;
  const PortKey name{Guid{node_guid}, number};
  auto& names = instance->rewritten;
  if (names.size() >= max_names || (!names.empty() && names.back() == name)) return;
  guarded(instance->osm, [&] { names.push_back(name); });
}

std::uint8_t ibshare_path_sl(std::uint64_t source_guid, std::uint64_t destination_guid,
                             std::uint8_t otherwise) {
  const auto tables = instance->tables.current();
  return raw(tables->paths.between(Guid{source_guid}, Guid{destination_guid}).value_or(Sl{otherwise}));
}
