#include <messages_generated.h>

#include "wire/frame.hpp"
#include "wire/messages.hpp"

namespace ibshare::wire {
namespace {

using Builder = flatbuffers::FlatBufferBuilder;

template <class Table>
std::string finish_frame(Builder& builder, flatbuffers::Offset<Table> body) {
  builder.Finish(fb::CreateMessage(builder, fb::BodyTraits<Table>::enum_value, body.Union()));
  std::string frame(frame_magic);
  frame.resize(frame_header_bytes);
  flatbuffers::WriteScalar<std::uint32_t>(&frame[frame_version_offset], protocol_version);
  flatbuffers::WriteScalar<std::uint32_t>(&frame[frame_length_offset], builder.GetSize());
  return frame.append(reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize());
}

template <class Range, class Convert>
auto converted(const Range& range, Convert convert) {
  std::vector<decltype(convert(*range.begin()))> items;
  items.reserve(range.size());
  for (const auto& item : range) items.push_back(convert(item));
  return items;
}

template <class Range>
auto put_ids(Builder& builder, const Range& ids) {
  return builder.CreateVector(converted(ids, [](auto id) { return raw(id); }));
}

template <class Range, class Convert>
auto put_structs(Builder& builder, const Range& range, Convert convert) {
  return builder.CreateVectorOfStructs(converted(range, convert));
}

fb::PortName put_name(PortKey name) { return {raw(name.node), name.number}; }
fb::Count put_count(Increment count) { return {count.value_or(0), count.has_value()}; }
fb::Entry put_entry(VlArbEntry entry) { return {raw(entry.vl), entry.weight}; }

flatbuffers::Offset<fb::Node> put_node(Builder& builder, const Snapshot& snapshot, NodeId id) {
  const Node& node = snapshot.fabric[id];
  std::vector<fb::Port> ports;
  for (unsigned number = 0; number <= node.port_count; ++number) {
    const Port& port = snapshot.fabric[snapshot.fabric.port(id, number)];
    ports.emplace_back(raw(port.guid), raw(port.peer), raw(port.lid), port.lmc, port.link.width,
                       raw(port.link.speed));
  }
  const std::vector<std::uint8_t> none;
  const auto& routes = raw(id) < snapshot.routes.tables.size() ? snapshot.routes.tables[id] : none;
  return fb::CreateNode(builder, raw(node.guid), raw(node.type), builder.CreateString(node.description),
                        builder.CreateVectorOfStructs(ports), builder.CreateVector(routes));
}

}  // namespace

std::string encode(const Manager& manager) {
  Builder builder;
  return finish_frame(
      builder, fb::CreateManager(
                   builder, raw(manager.state), builder.CreateString(manager.version), raw(manager.port_guid),
                   manager.qos, manager.congestion_control, builder.CreateString(manager.routing_engine),
                   manager.engine_owns_lanes, put_ids(builder, manager.other_managers),
                   builder.CreateString(manager.collector_error), builder.CreateString(manager.cache_error)));
}

std::string encode(const Snapshot& snapshot) {
  Builder builder;
  const auto nodes =
      converted(snapshot.fabric.nodes().ids(), [&](NodeId id) { return put_node(builder, snapshot, id); });
  const auto partitions = converted(snapshot.partitions, [&](const auto& partition) {
    return fb::CreatePartition(builder, partition.first, put_ids(builder, partition.second));
  });
  return finish_frame(builder, fb::CreateSnapshotDirect(builder, snapshot.serial, &nodes, &partitions,
                                                        snapshot.site_sls.to_ulong()));
}

std::string encode(const Rewritten& rewritten) {
  Builder builder;
  return finish_frame(builder, fb::CreateRewritten(builder, put_structs(builder, rewritten.ports, put_name)));
}

std::string encode(const Readings& readings) {
  Builder builder;
  std::vector<std::uint64_t> by_sl;
  const auto samples = converted(readings.sweep.ports, [&](const PortSample& sample) {
    by_sl.insert(by_sl.end(), sample.xmit_bytes_by_sl.begin(), sample.xmit_bytes_by_sl.end());
    return fb::Sample(sample.interval.count(), put_count(sample.xmit_bytes), put_count(sample.xmit_packets),
                      put_count(sample.rcv_bytes), put_count(sample.xmit_wait), raw(sample.port),
                      sample.stuck, sample.unanswered, !sample.xmit_bytes_by_sl.empty());
  });
  const auto put_event = [](CongestionEvent event) {
    return fb::Event(raw(event.source), raw(event.destination), raw(event.sl));
  };
  const auto logs = converted(readings.sweep.logs, [&](const CongestionLog& log) {
    return fb::CreateLog(builder, raw(log.node), put_ids(builder, log.marking_ports),
                         put_structs(builder, log.events, put_event));
  });
  const auto totals = converted(readings.sweep.totals, [](const SentTotal& total) {
    return fb::Total(total.bytes, Duration(total.at.time_since_epoch()).count(), raw(total.port));
  });
  const Duration at = readings.sweep.at.time_since_epoch();
  return finish_frame(
      builder, fb::CreateReadingsDirect(builder, readings.serial, at.count(), &samples, &by_sl, &logs,
                                        readings.mads, readings.timeouts, readings.took.count(), &totals));
}

std::string encode(const Collect& collect) {
  Builder builder;
  return finish_frame(
      builder, fb::CreateCollect(
                   builder, collect.serial, collect.period.count(), put_ids(builder, collect.watch.ports),
                   put_ids(builder, collect.watch.by_sl), put_ids(builder, collect.managers), collect.cc,
                   collect.clear_wait_counters, collect.cc_key, collect.pace.window, collect.pace.per_device,
                   collect.pace.max_rate, collect.pace.timeout.count(), collect.pace.retries,
                   put_structs(builder, collect.cc_keys,
                               [](const auto& own) { return fb::PortSecret(raw(own.first), own.second); })));
}

std::string encode(const Tables& tables) {
  Builder builder;
  const auto lanes = converted(tables.lanes, [&](const LaneTables& each) {
    return fb::CreateLanes(builder, put_structs(builder, each.low, put_entry),
                           put_structs(builder, each.high, put_entry), put_ids(builder, each.sl2vl),
                           put_structs(builder, each.by_input, [](InputLane own) {
                             return fb::InputLane(own.input, raw(own.vl), own.sls);
                           }));
  });
  const auto ports = converted(tables.ports, [](const Tables::Assignment& each) {
    return fb::Assignment(put_name(each.port), each.lanes);
  });
  const auto sls = converted(tables.paths.sls, [](Sl sl) { return raw(sl); });
  const auto ends = converted(tables.paths.ends, [](const PathSls::End& end) {
    return fb::PathEnd(raw(end.port), end.rule, end.sides);
  });
  return finish_frame(builder,
                      fb::CreateTablesDirect(builder, tables.confirmed, &lanes, &ports, &sls, &ends));
}

}  // namespace ibshare::wire
