#include <fmt/format.h>
#include <messages_generated.h>

#include <algorithm>
#include <cstring>

#include "wire/frame.hpp"
#include "wire/messages.hpp"

namespace ibshare::wire {
namespace {

constexpr std::size_t max_vlarb_entries = 64;
constexpr unsigned max_port_number = 254;
constexpr Vl last_data_lane{14};

tl::unexpected<Error> malformed(std::string_view what) {
  return fail({}, fmt::format("malformed message: {}", what), "");
}

std::uint32_t header_word(std::string_view bytes, std::size_t offset) {
  std::uint32_t word = 0;
  std::memcpy(&word, bytes.data() + offset, sizeof word);
  return flatbuffers::EndianScalar(word);
}

// The verifier checks only that a vector's length is aligned, not the wider elements behind it.
template <class T>
bool aligned(const flatbuffers::Vector<T>* vector) {
  return vector->size() == 0 ||
         reinterpret_cast<std::uintptr_t>(vector->Data()) % alignof(std::uint64_t) == 0;
}

template <class Id, class Raw>
std::vector<Id> get_ids(const flatbuffers::Vector<Raw>* values) {
  std::vector<Id> ids;
  ids.reserve(values->size());
  for (const Raw value : *values) ids.push_back(Id{value});
  return ids;
}

PortKey get_name(const fb::PortName& name) { return {Guid{name.node()}, name.number()}; }
Increment get_count(const fb::Count& count) {
  return count.known() ? Increment(count.value()) : std::nullopt;
}

Result<Message> get_body(const fb::Manager& in) {
  if (in.state() > raw(ManagerState::master) || !aligned(in.other_managers())) return malformed("manager");
  return Manager{.state = ManagerState{in.state()},
                 .version = printable(in.version()->string_view()),
                 .port_guid = Guid{in.port_guid()},
                 .qos = in.qos(),
                 .congestion_control = in.congestion_control(),
                 .routing_engine = printable(in.routing_engine()->string_view()),
                 .engine_owns_lanes = in.engine_owns_lanes(),
                 .other_managers = get_ids<Guid>(in.other_managers()),
                 .collector_error = printable(in.collector_error()->string_view()),
                 .cache_error = printable(in.cache_error()->string_view())};
}

// `ports` are those of all nodes, in the order of their ids.
bool get_ports(const std::vector<const fb::Port*>& ports, Fabric& fabric) {
  for (const PortId id : fabric.ports().ids()) {
    const fb::Port& port = *ports[raw(id)];
    if (port.lmc() > 7) return false;
    fabric.set_address(id, Guid{port.guid()}, Lid{port.lid()}, port.lmc());
    const PortId peer{port.peer()};
    if (peer == no_port) continue;
    const bool mutual = peer != id && raw(peer) < ports.size() && ports[raw(peer)]->peer() == raw(id);
    if (!mutual || fabric[id].number == 0 || port.width() == 0 || port.speed() > raw(Speed::xdr))
      return false;
    fabric.connect(id, peer, {port.width(), Speed{port.speed()}});
  }
  return true;
}

Result<Message> get_body(const fb::Snapshot& in) {
  Snapshot out{.serial = in.serial(), .site_sls = in.site_sls()};
  std::vector<const fb::Port*> ports;
  for (const fb::Node* node : *in.nodes()) {
    const unsigned count = node->ports()->size();
    if (count == 0 || count > max_port_number + 1 || !aligned(node->ports()) ||
        node->type() > raw(NodeType::router) || node->routes()->size() > raw(last_unicast_lid) + 1U ||
        out.fabric.find_node(Guid{node->guid()})) {
      return malformed("node");
    }
    out.fabric.add_node(Guid{node->guid()}, NodeType{node->type()}, count - 1, node->description()->str());
    out.routes.tables.emplace_back(node->routes()->data(), node->routes()->data() + node->routes()->size());
    for (const fb::Port* port : *node->ports()) ports.push_back(port);
  }
  if (!get_ports(ports, out.fabric)) return malformed("port");
  for (const fb::Partition* partition : *in.partitions()) {
    const auto& members = out.partitions[partition->pkey()] = get_ids<PortId>(partition->ports());
    if (std::ranges::any_of(members, [&](PortId port) { return raw(port) >= ports.size(); })) {
      return malformed("partition");
    }
  }
  return out;
}

Result<Message> get_body(const fb::Rewritten& in) {
  if (!aligned(in.ports())) return malformed("port list");
  Rewritten out;
  for (const fb::PortName* name : *in.ports()) out.ports.push_back(get_name(*name));
  return out;
}

Result<Message> get_body(const fb::Readings& in) {
  if (!aligned(in.samples()) || !aligned(in.bytes_by_sl())) return malformed("readings");
  Readings out{.serial = in.serial(),
               .sweep = {.at = TimePoint(Duration(in.at_ns()))},
               .mads = in.mads(),
               .timeouts = in.timeouts(),
               .took = Duration(in.took_ns())};
  out.sweep.ports.reserve(in.samples()->size());
  flatbuffers::uoffset_t next_by_sl = 0;
  for (const fb::Sample* sample : *in.samples()) {
    const std::size_t by_sl = sample->by_sl() ? sl_count : 0;
    if (sample->interval_ns() <= 0 || next_by_sl + by_sl > in.bytes_by_sl()->size())
      return malformed("sample");
    out.sweep.ports.push_back({.port = PortId{sample->port()},
                               .interval = Duration(sample->interval_ns()),
                               .xmit_bytes = get_count(sample->xmit_bytes()),
                               .xmit_packets = get_count(sample->xmit_packets()),
                               .rcv_bytes = get_count(sample->rcv_bytes()),
                               .xmit_wait = get_count(sample->xmit_wait()),
                               .stuck = sample->stuck(),
                               .unanswered = sample->unanswered()});
    for (std::size_t sl = 0; sl < by_sl; ++sl) {
      out.sweep.ports.back().xmit_bytes_by_sl.push_back(in.bytes_by_sl()->Get(next_by_sl++));
    }
  }
  if (in.totals() != nullptr) {
    if (!aligned(in.totals())) return malformed("totals");
    for (const fb::Total* total : *in.totals()) {
      if (total->at_ns() < 0) return malformed("total");
      out.sweep.totals.push_back(
          {PortId{total->port()}, total->bytes(), TimePoint(Duration(total->at_ns()))});
    }
  }
  for (const fb::Log* log : *in.logs()) {
    out.sweep.logs.push_back({NodeId{log->node()}, get_ids<PortId>(log->marking_ports())});
    for (const fb::Event* event : *log->events()) {
      if (event->sl() >= sl_count) return malformed("congestion event");
      out.sweep.logs.back().events.push_back(
          {Lid{event->source()}, Lid{event->destination()}, Sl{event->sl()}});
    }
  }
  return out;
}

// The timeout also bounds how long OpenSM's exit waits for the collector.
bool within_limits(const mad::Pace& pace) {
  return pace.window >= 1 && pace.window <= mad::max_window && pace.per_device >= 1 && pace.retries >= 0 &&
         (pace.max_rate == 0 || pace.max_rate >= 1) && pace.timeout > Duration::zero() &&
         pace.timeout <= mad::max_timeout;
}

Result<Message> get_body(const fb::Collect& in) {
  const Duration period(in.period_ns());
  if (period < Duration::zero() || period > std::chrono::hours(1)) return malformed("period");
  const mad::Pace pace{in.window(), in.per_device(), in.max_rate(), Duration(in.timeout_ns()), in.retries()};
  if (!within_limits(pace)) return malformed("pace");
  std::vector<std::pair<Guid, std::uint64_t>> cc_keys;
  if (in.cc_keys() != nullptr) {
    for (const fb::PortSecret* own : *in.cc_keys()) cc_keys.emplace_back(Guid{own->port()}, own->key());
  }
  return Collect{.serial = in.serial(),
                 .period = period,
                 .watch = {get_ids<PortId>(in.ports()), get_ids<PortId>(in.by_sl())},
                 .managers = get_ids<Lid>(in.managers()),
                 .cc = in.cc(),
                 .clear_wait_counters = in.clear_wait_counters(),
                 .cc_key = in.cc_key(),
                 .pace = pace,
                 .cc_keys = std::move(cc_keys)};
}

VlArbTable get_vlarb(const flatbuffers::Vector<const fb::Entry*>& in) {
  VlArbTable table;
  for (const fb::Entry* entry : in) table.push_back({Vl{entry->vl()}, entry->weight()});
  return table;
}

// OpenSM writes these into the fabric unseen, so an SL that would be dropped or starved is refused here.
bool safe_to_program(const LaneTables& tables) {
  const auto valid = [](const VlArbTable& table) {
    return table.size() <= max_vlarb_entries &&
           std::ranges::all_of(table, [](VlArbEntry entry) { return entry.vl <= last_data_lane; });
  };
  const auto served = [&](Vl vl) {
    const auto serves = [vl](VlArbEntry entry) { return entry.vl == vl && entry.weight > 0; };
    return std::ranges::any_of(tables.low, serves) || std::ranges::any_of(tables.high, serves);
  };
  return valid(tables.low) && valid(tables.high) && std::ranges::all_of(tables.sl2vl, served) &&
         std::ranges::all_of(tables.by_input, served, &InputLane::vl);
}

bool get_paths(const fb::Tables& in, PathSls& paths) {
  if (in.path_sls() == nullptr || in.path_ends() == nullptr) return true;
  if (!aligned(in.path_ends())) return false;
  paths.sls = get_ids<Sl>(in.path_sls());
  for (const fb::PathEnd* end : *in.path_ends()) {
    if (end->rule() >= paths.sls.size()) return false;
    paths.ends.push_back({Guid{end->port()}, end->rule(), end->sides()});
  }
  return std::ranges::is_sorted(paths.ends) &&
         std::ranges::all_of(paths.sls, [](Sl sl) { return raw(sl) < sl_count; });
}

Result<Message> get_body(const fb::Tables& in) {
  if (!aligned(in.ports())) return malformed("tables");
  Tables out{.confirmed = in.confirmed()};
  if (!get_paths(in, out.paths)) return malformed("path rules");
  for (const fb::Lanes* lanes : *in.lanes()) {
    if (lanes->sl2vl()->size() != sl_count) return malformed("SL2VL table");
    LaneTables tables{get_vlarb(*lanes->low()), get_vlarb(*lanes->high())};
    std::ranges::copy(get_ids<Vl>(lanes->sl2vl()), tables.sl2vl.begin());
    if (lanes->by_input() != nullptr) {
      for (const fb::InputLane* own : *lanes->by_input())
        tables.by_input.push_back({own->input(), Vl{own->vl()}, own->sls()});
    }
    if (!safe_to_program(tables)) return malformed("an SL maps to a lane without weight");
    out.lanes.push_back(std::move(tables));
  }
  for (const fb::Assignment* assignment : *in.ports()) {
    const PortKey name = get_name(assignment->port());
    if (assignment->lanes() >= out.lanes.size() || (!out.ports.empty() && name <= out.ports.back().port)) {
      return malformed("port list");
    }
    out.ports.push_back({name, assignment->lanes()});
  }
  return out;
}

}  // namespace

std::optional<std::uint32_t> frame_version(std::string_view bytes) {
  if (bytes.size() < frame_header_bytes || !bytes.starts_with(frame_magic)) return std::nullopt;
  return header_word(bytes, frame_version_offset);
}

Result<Message> decode(std::string_view frame) {
  const auto size = frame_size(frame, max_plugin_frame_bytes);
  if (!size) return fail(size.error());
  if (*size != frame.size()) return malformed("wrong length");
  const auto* body = reinterpret_cast<const std::uint8_t*>(frame.data()) + frame_header_bytes;
  flatbuffers::Verifier verifier(body, frame.size() - frame_header_bytes);
  if (!fb::VerifyMessageBuffer(verifier)) return malformed("damaged body");

  const fb::Message& message = *fb::GetMessage(body);
  if (const auto* in = message.body_as_Manager()) return get_body(*in);
  if (const auto* in = message.body_as_Snapshot()) return get_body(*in);
  if (const auto* in = message.body_as_Rewritten()) return get_body(*in);
  if (const auto* in = message.body_as_Readings()) return get_body(*in);
  if (const auto* in = message.body_as_Collect()) return get_body(*in);
  if (const auto* in = message.body_as_Tables()) return get_body(*in);
  return malformed("unknown kind");
}

Result<std::size_t> frame_size(std::string_view bytes, std::size_t max_bytes) {
  const auto version = frame_version(bytes);
  if (!version) return malformed("not an IBShare frame");
  if (*version != protocol_version) {
    return fail({}, fmt::format("protocol version {} where {} is spoken", *version, protocol_version),
                "install the plugin and the daemon from one release, and restart both");
  }
  const std::size_t size = frame_header_bytes + header_word(bytes, frame_length_offset);
  if (size > max_bytes) return malformed(fmt::format("{} bytes, over the limit of {}", size, max_bytes));
  return size;
}

}  // namespace ibshare::wire
