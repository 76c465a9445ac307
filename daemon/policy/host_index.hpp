#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "fabric/subnet.hpp"
#include "formats/node_names.hpp"
#include "formats/virtual_ports.hpp"
#include "policy/selector.hpp"

namespace ibshare::policy {

// What ports are called besides their own descriptions and GUIDs.
struct OtherNames {
  formats::NodeNames nodes;
  std::shared_ptr<const formats::VirtualPorts> virtual_ports;
};

// Finds a fabric's host ports by what a policy may call them. The fabric and partitions must outlive it.
class HostIndex {
 public:
  HostIndex(const Fabric& fabric, const Partitions& partitions, const OtherNames& names = {});

  // One host port, under the name that members match.
  struct Host {
    std::string name;     // lower case
    std::string adapter;  // the rest of the description, likewise
    PortId port{};
    std::string shown;  // both, as they are written
  };

  struct Match {
    std::vector<PortId> ports;         // in the order that the member names them; may repeat
    std::vector<std::string> missing;  // names of a list that matched nothing
    std::vector<std::string> missing_adapters;
    bool of_switches = false;  // the missing names are switches'
  };
  // `member` is written as in a policy. Errors have no location.
  [[nodiscard]] Result<Match> find(std::string_view member) const;
  // What to do about what is missing. It names the nearest host or switch.
  [[nodiscard]] std::string advice(const Match& match) const;

  [[nodiscard]] const Fabric& fabric() const { return fabric_; }
  [[nodiscard]] const std::vector<PortId>& ports() const { return ports_; }
  [[nodiscard]] const std::vector<Host>& hosts() const { return hosts_; }
  [[nodiscard]] const auto& virtual_ports() const { return virtual_ports_; }

 private:
  void find_one(Guid guid, Match& match) const;
  void find_one(const PartitionSelector& selector, Match& match) const;
  void find_one(const SwitchSelector& selector, Match& match) const;
  void find_one(const HostSelector& selector, Match& match) const;
  [[nodiscard]] std::vector<const Host*> hosts_called(const std::string& name) const;

  const Fabric& fabric_;
  const Partitions& partitions_;
  std::vector<PortId> ports_;
  std::vector<Host> hosts_;     // sorted by name
  std::vector<Host> switches_;  // likewise, with an entry for each name that one goes by
  std::unordered_multimap<Guid, PortId> by_guid_;
  std::shared_ptr<const formats::VirtualPorts> virtual_ports_;
};

}  // namespace ibshare::policy
