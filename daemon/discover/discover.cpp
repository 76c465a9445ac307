#include "discover/discover.hpp"

#include <infiniband/ibnetdisc.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "discover/cached_walk.hpp"
#include "discover/link_speeds.hpp"
#include "fabric/port_key.hpp"
#include "mad/subnet_attributes.hpp"

namespace ibshare::discover {
namespace {

// libibnetdisc's default of 2 takes minutes on a large subnet; OpenSM itself uses 4.
constexpr unsigned walk_window = 4;

using Walk = std::unique_ptr<ibnd_fabric_t, decltype(&ibnd_destroy_fabric)>;

Walk walk_subnet(const mad::LocalPort& local, const mad::Keys& keys) {
  ibnd_config_t config{};
  config.max_smps = walk_window;
  config.flags = IBND_CONFIG_MLX_EPI;
  // libibnetdisc takes one key. That is enough below protection level 2, where a Get needs none.
  config.mkey = raw(keys.m_key_of(local.guid));
  std::string device = local.smi_device;
  return {ibnd_discover_fabric(device.data(), local.smi_number, nullptr, &config), ibnd_destroy_fabric};
}

NodeType type_of(const ibnd_node_t& node) {
  if (node.type == IB_NODE_SWITCH) return NodeType::switch_node;
  return node.type == IB_NODE_ROUTER ? NodeType::router : NodeType::adapter;
}

LinkType link_of(ibnd_port_t& port) {
  const ibnd_port_t* with_mask = port.node->type == IB_NODE_SWITCH ? port.node->ports[0] : &port;
  LinkType link = mad::decode_link_type(
      port.info, with_mask != nullptr && mad::decode_port_info(with_mask->info).extended_speeds);
  if (link.speed == Speed::qdr &&
      (mad_get_field(port.ext_info, 0, IB_MLNX_EXT_PORT_LINK_SPEED_ACTIVE_F) & 1U) != 0) {
    link.speed = Speed::fdr10;
  }
  return link;
}

// In GUID order, so that two walks of one subnet give equal fabrics.
std::vector<ibnd_node_t*> sorted_nodes(const ibnd_fabric_t& walk) {
  std::vector<ibnd_node_t*> nodes;
  for (ibnd_node_t* node = walk.nodes; node != nullptr; node = node->next) nodes.push_back(node);
  std::ranges::sort(nodes, {}, &ibnd_node_t::guid);
  const auto repeats = std::ranges::unique(nodes, {}, &ibnd_node_t::guid);
  nodes.erase(repeats.begin(), repeats.end());
  return nodes;
}

Walked convert(const ibnd_fabric_t& walk) {
  Walked result;
  Fabric& fabric = result.fabric;
  const std::vector<ibnd_node_t*> nodes = sorted_nodes(walk);
  for (const ibnd_node_t* node : nodes) {
    fabric.add_node(Guid{node->guid}, type_of(*node), node->numports,
                    {node->nodedesc, strnlen(node->nodedesc, IB_SMP_DATA_SIZE)});
  }
  const auto id_of = [&](const ibnd_port_t& port) {
    return find_port(fabric, {Guid{port.node->guid}, static_cast<std::uint8_t>(port.portnum)});
  };
  for (ibnd_node_t* node : nodes) {
    const bool is_switch = node->type == IB_NODE_SWITCH;
    const unsigned pkeys = mad_get_field(node->info, 0, IB_NODE_PARTITION_CAP_F);
    for (int number = 0; number <= node->numports; ++number) {
      ibnd_port_t* port = node->ports[number];
      if (port == nullptr) continue;
      const PortId id = id_of(*port);
      if (!is_switch || number == 0)
        fabric.set_address(id, Guid{port->guid}, Lid{port->base_lid}, port->lmc & 7U);
      const PortId peer = port->remoteport == nullptr ? no_port : id_of(*port->remoteport);
      if (peer == no_port || !mad::decode_port_info(port->info).active) continue;
      fabric.connect(id, peer, link_of(*port));
      if (!is_switch)
        result.pkey_blocks.emplace_back(id, (pkeys + mad::pkeys_per_block - 1) / mad::pkeys_per_block);
    }
  }
  return result;
}

// The part of a forwarding table that one block holds.
std::span<std::uint8_t> block_of(std::vector<std::uint8_t>& table, unsigned block) {
  const std::size_t first = block * mad::lids_per_block;
  return std::span(table).subspan(first, std::min<std::size_t>(mad::lids_per_block, table.size() - first));
}

void read_forwarding_table(mad::Engine& engine, Discovery& found, NodeId node) {
  const Lid lid = found.fabric.lid_of(found.fabric[node].port0);
  engine.submit({lid, mad::Attribute::switch_info}, [&engine, &found, node, lid](const mad::Reply& reply) {
    found.unanswered += reply.ok() ? 0 : 1;
    if (!reply.ok()) return;
    auto& table = found.routes.tables[node];
    table.assign(raw(std::min(mad::decode_switch_info(reply.data).top_lid, found.fabric.max_lid())) + 1U,
                 no_route);
    for (unsigned block = 0; block * mad::lids_per_block < table.size(); ++block) {
      engine.submit({lid, mad::Attribute::forwarding_table, block},
                    [&found, part = block_of(table, block)](const mad::Reply& entries) {
                      found.unanswered += entries.ok() ? 0 : 1;
                      if (entries.ok()) std::copy_n(entries.data.begin(), part.size(), part.begin());
                    });
    }
  });
}

void read_partitions(mad::Engine& engine, Discovery& found, PortId port, unsigned blocks) {
  for (unsigned block = 0; block < blocks; ++block) {
    engine.submit({found.fabric.lid_of(port), mad::Attribute::pkey_table, block},
                  [&found, port, block](const mad::Reply& reply) {
                    found.unanswered += reply.outcome == mad::Outcome::refused || reply.ok() ? 0 : 1;
                    if (!reply.ok()) return;
                    std::vector<std::uint16_t> pkeys = mad::decode_pkeys(reply.data);
                    for (const std::uint16_t pkey : pkeys) found.partitions[pkey].push_back(port);
                    if (block == 0) found.first_pkeys[port] = std::move(pkeys);
                  });
  }
}

void read_tables(mad::Engine& engine, Discovery& found,
                 const std::vector<std::pair<PortId, unsigned>>& pkey_blocks) {
  found.routes.tables.resize(found.fabric.nodes().size());
  found.first_pkeys.resize(found.fabric.ports().size());
  const std::vector<NodeId> switches = found.fabric.switches();
  std::size_t next = 0;
  engine.run({[&] {
    if (next == switches.size() + pkey_blocks.size()) return false;
    if (next < switches.size()) {
      read_forwarding_table(engine, found, switches[next]);
    } else {
      const auto [port, blocks] = pkey_blocks[next - switches.size()];
      read_partitions(engine, found, port, blocks);
    }
    ++next;
    return true;
  }});
  for (auto& [pkey, ports] : found.partitions) {
    std::ranges::sort(ports);
    ports.erase(std::unique(ports.begin(), ports.end()), ports.end());
  }
}

Result<Walked> walk_by_routes(mad::UmadTransport& transport, mad::Engine& engine) {
  // libibnetdisc opens the port itself, and under libumad2sim its agents would displace ours.
  engine.drain();
  // A reply that comes after its deadline would find no agent, which crashes libumad2sim.
  constexpr std::chrono::milliseconds quiet(500);
  for (int late = 0; late < 1000 && transport.receive(transport.now() + quiet); ++late) {
  }
  transport.close();
  const mad::LocalPort local = transport.local_port();
  Walk walk = walk_subnet(local, engine.keys());
  if (const auto opened = transport.reopen(); !opened) return fail(opened.error());
  if (!walk) {
    return fail({}, "cannot walk the subnet from " + local.device,
                "check that the port is up (ibstat), and the M_Key if the subnet has one");
  }
  return convert(*walk);
}

}  // namespace

Result<Discovery> discover(mad::UmadTransport& transport, mad::Engine& engine) {
  const std::filesystem::path& cache = engine.keys().manager_cache;
  std::error_code ignored;
  const bool cached = !cache.empty() && std::filesystem::exists(cache / "neighbors", ignored);
  IBSHARE_TRY(walked, cached ? walk_by_cache(engine, cache) : walk_by_routes(transport, engine));
  Discovery found{.fabric = std::move(walked.fabric), .unanswered = walked.unanswered};
  const PortId own = find_port_by_guid(found.fabric, transport.local_port().guid);
  if (own == no_port || !is_unicast(found.fabric.lid_of(own)) ||
      !(found.fabric[own].linked() || found.fabric.node_of(own).is_switch())) {
    return fail({}, "the local port is not active", "start a subnet manager, or wait for its sweep");
  }
  engine.set_fabric(found.fabric);
  if (auto corrected = with_true_speeds(engine, found.fabric)) found.fabric = std::move(*corrected);
  read_tables(engine, found, walked.pkey_blocks);
  if (const auto answer = ask_manager(engine, found.fabric, own)) found.manager = answer->manager;
  if (engine.cancelled()) return fail({}, "discovery was interrupted", "");
  return found;
}

}  // namespace ibshare::discover
