#include "discover/cached_walk.hpp"

#include <infiniband/mad.h>

#include <algorithm>
#include <cinttypes>
#include <fstream>
#include <map>

#include "fabric/port_key.hpp"
#include "mad/fields.hpp"
#include "mad/subnet_attributes.hpp"

namespace ibshare::discover {
namespace {

// A switch or an adapter's port, which the cache names by port GUID.
struct Listed {
  Lid lid{};
  std::map<unsigned, std::pair<Guid, unsigned>> peers;  // by port number
  // Each is empty without an answer.
  mad::Bytes node_info;
  mad::Bytes description;
  std::map<unsigned, mad::Bytes> port_info;

  [[nodiscard]] std::uint32_t get(MAD_FIELDS name) const { return mad::field(node_info, name); }
  [[nodiscard]] Guid node() const { return Guid{mad::field64(node_info, IB_NODE_GUID_F)}; }
  [[nodiscard]] bool is_switch() const { return get(IB_NODE_TYPE_F) == IB_NODE_SWITCH; }
  [[nodiscard]] unsigned own_port() const { return is_switch() ? 0 : peers.begin()->first; }
  [[nodiscard]] bool whole() const {
    return !description.empty() && peers.rbegin()->first <= get(IB_NODE_NPORTS_F) &&
           std::ranges::none_of(port_info, [](const auto& each) { return each.second.empty(); });
  }
};

Result<std::map<Guid, Listed>> read_cache(const std::filesystem::path& cache) {
  std::ifstream neighbors(cache / "neighbors");
  std::ifstream lids(cache / "guid2lid");
  if (!neighbors || !lids) {
    return fail({cache / (neighbors ? "guid2lid" : "neighbors")}, "cannot read the subnet manager's cache",
                "let the service's user read guid2mkey, guid2lid and neighbors");
  }
  std::map<Guid, Listed> listed;
  std::uint64_t guid = 0;
  std::uint64_t peer = 0;
  unsigned number = 0;
  unsigned peer_number = 0;
  for (std::string line; std::getline(neighbors, line);) {
    // NOLINTNEXTLINE(cert-err34-c): the devices confirm every number
    if (std::sscanf(line.c_str(), "%" SCNx64 ":%u %" SCNx64 ":%u", &guid, &number, &peer, &peer_number) == 4)
      listed[Guid{guid}].peers[number] = {Guid{peer}, peer_number};
  }
  for (std::string line; std::getline(lids, line);) {
    // NOLINTNEXTLINE(cert-err34-c)
    if (std::sscanf(line.c_str(), "%" SCNx64 " %x", &guid, &number) == 2 && listed.contains(Guid{guid}))
      listed[Guid{guid}].lid = static_cast<Lid>(number);
  }
  std::erase_if(listed, [](const auto& each) { return !is_unicast(each.second.lid); });
  return listed;
}

void visit_listed(mad::Engine& engine, Guid guid, Listed& device) {
  const auto read = [&engine, &device](mad::Attribute attribute, unsigned modifier, mad::Bytes& into) {
    engine.submit({device.lid, attribute, modifier}, [&into](const mad::Reply& reply) {
      if (reply.ok()) into.assign(reply.data.begin(), reply.data.begin() + IB_SMP_DATA_SIZE);
    });
  };
  engine.submit({device.lid, mad::Attribute::node_info}, [guid, read, &device](const mad::Reply& reply) {
    if (!reply.ok() || mad::decode_port_guid(reply.data) != guid) return;
    device.node_info.assign(reply.data.begin(), reply.data.begin() + IB_SMP_DATA_SIZE);
    read(mad::Attribute::node_description, 0, device.description);
    device.port_info[device.own_port()];
    for (const auto& [number, peer] : device.peers) device.port_info[number];
    for (auto& [number, info] : device.port_info) read(mad::Attribute::port_info, number, info);
  });
}

// In GUID order, as the other walk has them.
Fabric nodes_of(const std::map<Guid, Listed>& listed) {
  std::map<Guid, const Listed*> nodes;
  for (const auto& [guid, device] : listed) nodes[device.node()] = &device;
  Fabric fabric;
  for (const auto& [guid, device] : nodes) {
    const NodeType end = device->get(IB_NODE_TYPE_F) == IB_NODE_ROUTER ? NodeType::router : NodeType::adapter;
    fabric.add_node(guid, device->is_switch() ? NodeType::switch_node : end, device->get(IB_NODE_NPORTS_F),
                    mad::decode_description(device->description));
  }
  return fabric;
}

}  // namespace

Result<Walked> walk_by_cache(mad::Engine& engine, const std::filesystem::path& cache) {
  IBSHARE_TRY(listed, read_cache(cache));
  // So that the engine knows whose key goes to which LID.
  Fabric addresses;
  for (auto& [guid, device] : listed) {
    addresses.set_address(addresses.port(addresses.add_node(guid, NodeType::adapter, 1, ""), 1), guid,
                          device.lid);
    visit_listed(engine, guid, device);
  }
  engine.set_fabric(addresses);
  engine.run();
  std::erase_if(listed, [](const auto& each) { return !each.second.whole(); });

  Walked walked{nodes_of(listed)};
  const auto port_of = [&](const Listed& device, unsigned number) {
    return find_port(walked.fabric, {device.node(), static_cast<std::uint8_t>(number)});
  };
  for (const auto& [guid, device] : listed) {
    const mad::Bytes& own = device.port_info.at(device.own_port());
    walked.fabric.set_address(port_of(device, device.own_port()), guid, device.lid,
                              mad::field(own, IB_PORT_LMC_F));
    for (const auto& [number, far] : device.peers) {
      const mad::Bytes& info = device.port_info.at(number);
      if (!mad::decode_port_info(info).active) continue;
      const auto peer = listed.find(far.first);
      // The cache keeps a cable that has since been moved under the end that it left.
      if (peer == listed.end() || !peer->second.peers.contains(far.second) ||
          peer->second.peers.at(far.second) != std::pair(guid, number)) {
        ++walked.unanswered;
        continue;
      }
      const PortId port = port_of(device, number);
      walked.fabric.connect(port, port_of(peer->second, far.second),
                            mad::decode_link_type(info, mad::decode_port_info(own).extended_speeds));
      const unsigned blocks =
          (device.get(IB_NODE_PARTITION_CAP_F) + mad::pkeys_per_block - 1) / mad::pkeys_per_block;
      if (!device.is_switch()) walked.pkey_blocks.emplace_back(port, blocks);
    }
  }
  return walked;
}

}  // namespace ibshare::discover
