#include "policy/host_index.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <tuple>

#include "formats/host_list.hpp"
#include "formats/text.hpp"
#include "formats/values.hpp"

namespace ibshare::policy {
namespace {

using Host = HostIndex::Host;

bool glob_matches(const std::string& pattern, const std::string& name) {
  return has_wildcard(pattern) ? fnmatch(pattern.c_str(), name.c_str(), FNM_NOESCAPE) == 0 : pattern == name;
}

// Any name that matches holds this, and looking for it is far quicker than matching.
std::string_view longest_literal(std::string_view pattern) {
  const auto pieces = formats::split(pattern, "*?");
  return pieces.empty() ? "" : *std::ranges::max_element(pieces, {}, &std::string_view::size);
}

auto first_from(const std::vector<Host>& sorted, std::string_view name) {
  return std::ranges::partition_point(sorted, [&](const Host& other) { return other.name < name; });
}

// A glob may leave out a name's domain.
std::vector<const Host*> entries_called(const std::vector<Host>& sorted, const std::string& name) {
  // Only those that share the text before the first wildcard can match.
  const std::string_view prefix = std::string_view(name).substr(0, name.find_first_of("*?"));
  const bool exact = prefix.size() == name.size();
  const std::string_view literal = exact ? prefix : longest_literal(name);
  std::vector<const Host*> found;
  for (auto host = first_from(sorted, prefix);
       host != sorted.end() && (exact ? host->name == name : host->name.starts_with(prefix)); ++host) {
    if (host->name.find(literal) == std::string::npos) continue;
    const std::size_t dot = host->name.find('.');
    if (exact || glob_matches(name, host->name) ||
        (dot != std::string::npos && glob_matches(name, host->name.substr(0, dot))))
      found.push_back(&*host);
  }
  return found;
}

// Among the names that sort near it, which on all but the largest fabrics is all.
std::string nearest_name(const std::vector<Host>& sorted, const std::string& name) {
  constexpr std::size_t each_way = 512;
  const auto middle = first_from(sorted, name);
  if (const auto longer = first_from(sorted, name + ".");
      longer != sorted.end() && longer->name.starts_with(name + "."))
    return longer->name;
  std::vector<std::string_view> names;
  const auto gather = [&](auto next, auto end, std::size_t most) {
    for (; next != end && names.size() < most; ++next) {
      if (names.empty() || names.back() != next->name) names.push_back(next->name);
    }
  };
  gather(middle, sorted.end(), each_way);
  gather(std::make_reverse_iterator(middle), sorted.rend(), 2 * each_way);
  return std::string(formats::nearest(name, names));
}

// NVIDIA's managed switches describe themselves like "MF0;leaf-01:MQM9700/U1".
std::vector<std::string> switch_names(const std::string& description) {
  std::vector<std::string> names{description, std::string(formats::Scanner(description).word())};
  if (const std::size_t start = description.find(';'); start != std::string::npos)
    names.push_back(description.substr(start + 1, description.find(':', start) - start - 1));
  return names;
}

}  // namespace

HostIndex::HostIndex(const Fabric& fabric, const Partitions& partitions, const OtherNames& names)
    : fabric_(fabric),
      partitions_(partitions),
      ports_(fabric.host_ports()),
      virtual_ports_(names.virtual_ports) {
  for (const PortId port : ports_) {
    const Node& node = fabric.node_of(port);
    formats::Scanner description(node.description);
    std::string_view name = description.word();
    std::string_view adapter = description.rest();
    if (const auto entry = names.nodes.find(node.guid); entry != names.nodes.end()) {
      formats::Scanner mapped(entry->second);
      name = mapped.word();
      if (!mapped.rest().empty()) adapter = mapped.rest();
    }
    hosts_.push_back(
        {formats::lower(name), formats::lower(adapter), port, fmt::format("{} {}", name, adapter)});
    by_guid_.emplace(fabric[port].guid, port);
    if (node.guid != fabric[port].guid) by_guid_.emplace(node.guid, port);
  }
  for (const NodeId id : fabric.switches()) {
    const auto entry = names.nodes.find(fabric[id].guid);
    const std::string& description = entry != names.nodes.end() ? entry->second : fabric[id].description;
    for (std::string& name : switch_names(formats::lower(formats::trim(description))))
      switches_.push_back({std::move(name), "", fabric[id].port0});
  }
  for (std::vector<Host>* list : {&hosts_, &switches_})
    std::ranges::sort(*list, {},
                      [](const Host& host) { return std::tie(host.name, host.adapter, host.port); });
}

Result<HostIndex::Match> HostIndex::find(std::string_view member) const {
  Match match;
  for (const std::string_view one : split_member(member)) {
    IBSHARE_TRY(selector, parse_selector(one));
    std::visit([&](const auto& chosen) { this->find_one(chosen, match); }, selector);
  }
  return match;
}

void HostIndex::find_one(Guid guid, Match& match) const {
  if (virtual_ports_ && virtual_ports_->contains(guid) && !by_guid_.contains(guid))
    guid = virtual_ports_->at(guid);
  std::vector<PortId> ports;
  for (auto [entry, end] = by_guid_.equal_range(guid); entry != end; ++entry) ports.push_back(entry->second);
  // Many adapters give port 1 the node's GUID. Then it means that port, as it does to OpenSM.
  const auto is_other = [&](PortId port) { return fabric_[port].guid != guid; };
  if (!std::ranges::all_of(ports, is_other)) std::erase_if(ports, is_other);
  std::ranges::sort(ports);
  match.ports.insert(match.ports.end(), ports.begin(), ports.end());
}

void HostIndex::find_one(const PartitionSelector& selector, Match& match) const {
  if (const auto found = partitions_.find(selector.pkey); found != partitions_.end()) {
    std::ranges::copy_if(found->second, std::back_inserter(match.ports),
                         [&](PortId port) { return fabric_.is_host_port(port); });
  }
}

void HostIndex::find_one(const SwitchSelector& selector, Match& match) const {
  match.of_switches = true;
  ByNode<bool> seen(fabric_.nodes().size());
  const auto add = [&](const std::string& name) {
    std::vector<NodeId> nodes;
    for (const Host* entry : entries_called(switches_, name)) nodes.push_back(fabric_[entry->port].node);
    if (nodes.empty() && (name.starts_with("0x") || name.size() >= 16)) {
      const auto node = fabric_.find_node(formats::parse_guid(name).value_or(Guid{}));
      if (node && fabric_[*node].is_switch()) nodes.push_back(*node);
    }
    for (const NodeId node : nodes) {
      for (unsigned number = 1; !seen[node] && number <= fabric_[node].port_count; ++number) {
        const PortId peer = fabric_[fabric_.port(node, number)].peer;
        if (peer != no_port && fabric_.is_host_port(peer)) match.ports.push_back(peer);
      }
      seen[node] = true;
    }
    return !nodes.empty();
  };
  // A description may itself hold commas and brackets.
  if (add(selector.switches)) return;
  std::vector<std::string> names = formats::expand_host_list(selector.switches).value();
  for (std::string& name : names) {
    if (!add(name)) match.missing.push_back(std::move(name));
  }
}

// Schedulers use short names where descriptions have the domain, or the other way round.
std::vector<const Host*> HostIndex::hosts_called(const std::string& name) const {
  std::vector<const Host*> found = entries_called(hosts_, name);
  if (!found.empty() || has_wildcard(name)) return found;
  if (const std::size_t dot = name.find('.'); dot != std::string::npos)
    return entries_called(hosts_, name.substr(0, dot));
  found = entries_called(hosts_, name + ".*");
  // In two domains they are two hosts.
  if (!found.empty() && found.front()->name != found.back()->name) found.clear();
  return found;
}

void HostIndex::find_one(const HostSelector& selector, Match& match) const {
  std::vector<std::string> names = formats::expand_host_list(selector.hosts).value();
  const auto adapters =
      formats::expand_host_list(selector.adapters.empty() ? "*" : selector.adapters).value();
  std::vector<bool> seen(adapters.size(), selector.adapters.empty());
  // "mlx5_0", all the rest of the description, or either with "/1" for the port, as messages have it.
  const auto has_adapter = [&](const Host& host, const std::string& pattern) {
    const std::string port = "/" + std::to_string(fabric_[host.port].number);
    const std::string first = host.adapter.substr(0, host.adapter.find(' '));
    return glob_matches(pattern, first) || glob_matches(pattern, host.adapter) ||
           (pattern.ends_with(port) &&
            (glob_matches(pattern, first + port) || glob_matches(pattern, host.adapter + port)));
  };
  for (std::string& name : names) {
    const std::size_t before = match.ports.size();
    // "gpu01/mlx5_0" or "gpu01/1", unless a host is called just that.
    const std::size_t slash = name.find('/');
    const bool whole = slash == std::string::npos || !entries_called(hosts_, name).empty();
    for (const Host* host : hosts_called(whole ? name : name.substr(0, slash))) {
      if (selector.port != 0 && selector.port != fabric_[host->port].number) continue;
      if (!whole && !has_adapter(*host, name.substr(slash + 1)) &&
          !has_adapter(*host, "*" + name.substr(slash)))
        continue;
      bool wanted = selector.adapters.empty();
      for (std::size_t i = 0; i < adapters.size() && !selector.adapters.empty(); ++i) {
        if ((!wanted || !seen[i]) && has_adapter(*host, adapters[i])) seen[i] = wanted = true;
      }
      if (wanted) match.ports.push_back(host->port);
    }
    if (match.ports.size() == before) match.missing.push_back(std::move(name));
    if (match.ports.size() > 2 * hosts_.size() + formats::max_host_list_names) {
      std::ranges::sort(match.ports);
      match.ports.erase(std::unique(match.ports.begin(), match.ports.end()), match.ports.end());
    }
  }
  for (std::size_t i = 0; i < adapters.size(); ++i) {
    if (!seen[i]) match.missing_adapters.push_back(adapters[i]);
  }
}

std::string HostIndex::advice(const Match& match) const {
  constexpr const char* spelling = "check the spelling, unless it is down";
  for (const std::string& adapter : match.missing_adapters) {
    if (has_wildcard(adapter) && longest_literal(adapter).empty()) continue;
    const std::string word(formats::Scanner(adapter).word());
    if (hosts_called(word).empty()) continue;
    return formats::quote(word) +
           " is a host, but what follows a blank is taken for adapters; make each host a member of its own";
  }
  if (!match.missing.empty() && !match.of_switches && formats::lower(match.missing[0]).starts_with("0x"))
    return "a host list holds only names; make each GUID a member of its own";
  const std::vector<Host>& all = match.of_switches ? switches_ : hosts_;
  if (match.missing.empty() || all.empty()) return spelling;
  const std::string name =
      match.of_switches ? match.missing[0] : match.missing[0].substr(0, match.missing[0].find('/'));
  if (const auto hosts = hosts_called(name); !match.of_switches && !hosts.empty()) {
    return fmt::format(
        "the host is there, with {}; check the adapter and port",
        formats::quote(fmt::format("{}:{}", hosts[0]->adapter, fabric_[hosts[0]->port].number)));
  }
  return fmt::format("the nearest {} is {}; {}", match.of_switches ? "switch" : "host",
                     formats::quote(nearest_name(all, name)), spelling);
}

}  // namespace ibshare::policy
