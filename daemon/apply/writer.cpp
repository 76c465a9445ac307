#include "apply/writer.hpp"

#include <algorithm>
#include <cassert>
#include <set>
#include <utility>

#include "apply/limit_writer.hpp"
#include "apply/port_task.hpp"
#include "apply/translator.hpp"

namespace ibshare::apply {

// A port that keeps rejecting the same settings is left alone for twice as many syncs each time, up to this.
constexpr unsigned longest_rest = 64;
// What a sample of a port's lanes or an adapter's congestion settings costs.
constexpr std::size_t mads_per_check = 3;

// A switch's ports in a row would only queue up for it. So a window's worth of devices take turns, port by
// port, which also keeps what they need in cache.
static void interleave_devices(const Fabric& fabric, std::vector<PortId>& ports) {
  constexpr std::uint32_t group = 64;
  std::vector<std::uint64_t> keys;
  keys.reserve(ports.size());
  for (const PortId port : ports) {
    const std::uint64_t turn = raw(fabric[port].node) / group << 8 | fabric[port].number;
    keys.push_back(turn << 32 | raw(port));
  }
  std::ranges::sort(keys);
  std::ranges::transform(keys, ports.begin(), [](std::uint64_t key) { return static_cast<PortId>(key); });
}

struct WriterRecord {
  PortKey key;
  PortKey peer;
  PortAddress address;
  Observed observed;
  std::optional<Sources> sources;  // empty until the next sync
  Desired desired;
  bool dirty = false;  // not confirmed to hold `desired`
  bool stranded = false;
  bool urgent = false;
  Failure failure{};
  std::uint8_t rest = 0;
  std::uint8_t rest_left = 0;
  std::uint8_t dropped_cc_sets = 0;

  [[nodiscard]] bool managed() const { return desired.lanes || desired.cc; }

  void want(Desired wanted) {
    desired = std::move(wanted);
    dirty = managed();
    rest = rest_left = 0;
  }

  // The parts that are on their way back to their originals.
  [[nodiscard]] bool returns_lanes() const { return desired.lanes && !sources->lanes; }
  [[nodiscard]] bool returns_cc() const { return desired.cc && !sources->cc; }

  void doubt(bool reset = false) {
    observed.was_reset |= reset;
    observed.check_width |= reset && observed.lanes;
    observed.check_lanes = observed.check_cc = true;
    dirty = managed();
  }
};

class Writer::State {
 public:
  State(mad::Engine& engine, WriterOptions options, Originals known)
      : originals(std::move(known)),
        engine_(engine),
        options_(std::move(options)),
        limits_(
            engine, originals, [this] { return persist(); }, options_.shared_state) {}

  void set_fabric(const Fabric& fabric, const Survey& survey) {
    assert(survey.capabilities.size() == fabric.ports().size());
    fabric_ = &fabric;
    engine_.set_fabric(fabric);
    records_ = carry_over(std::move(records_), fabric);
    unanswered_ = survey.unanswered;
    if (!options_.observe) limits_.set_fabric(fabric, survey);
    std::vector<PortId> relinked;
    for (const PortId port : records_.ids()) {
      WriterRecord& record = records_[port];
      const Node& node = fabric.node_of(port);
      const bool optimised = !survey.optimised_sl2vl.empty() && survey.optimised_sl2vl[fabric[port].node];
      PortAddress address{fabric.lid_of(port), fabric[port].number,
                          node.is_switch() ? node.port_count : std::uint8_t{0}, optimised,
                          survey.capabilities[port]};
      // These two are for the planner. What was written must stay within reach.
      address.offer.cc |= std::exchange(address.offer.cc_rejected, false);
      address.offer.by_input = false;
      address.offer.rate_limits = false;  // nothing that is known of lanes and CC depends on it
      if (address.offer != record.address.offer || optimised != record.address.optimised)
        record.observed = {};
      const PortKey peer = peer_key(fabric, port);
      if (std::exchange(record.peer, peer) != peer) relinked.push_back(port);
      record.address = address;
      record.sources.reset();
      record.want({});
      record.stranded = record.urgent = false;
    }
    for (const PortId port : relinked) invalidate(port);
    if (raw(next_audit_) >= records_.size()) next_audit_ = {};
  }

  void put_first(const std::function<bool(PortId)>& urgent) {
    for (const PortId port : records_.ids()) records_[port].urgent = urgent(port);
  }

  SyncReport sync(const Settings& settings) {
    if (fabric_ == nullptr) return {};
    Translator translator(*fabric_, settings);
    for (const PortId port : records_.ids()) {
      WriterRecord& record = records_[port];
      if (record.sources && translator.unchanged(port, *record.sources)) continue;
      record.sources = translator.sources(port);
      record.want(or_originals(port, translator.desired(port)));
      const auto original =
          record.desired.cc || record.address.offer.cc ? originals.end() : originals.find(record.key);
      record.stranded = original != originals.end() && original->second.cc && reachable(port);
      if (record.returns_lanes() || record.returns_cc()) record.doubt(true);
    }
    if (!options_.observe) limits_.want(settings);
    return converge();
  }

  std::vector<Change> preview(const Settings& settings) {
    if (fabric_ == nullptr) return {};
    Translator translator(*fabric_, settings);
    std::vector<PortTask> tasks;
    for (const PortId port : records_.ids()) {
      Desired desired = or_originals(port, translator.desired(port));
      if (desired.lanes || desired.cc) tasks.push_back(task(port, std::move(desired)));
    }
    steps_ = {0, tasks.size()};
    run(tasks, [this](PortTask& each) { each.learn(round_); });
    std::vector<Change> changes;
    for (PortTask& each : tasks) {
      if (!each.failure) each.failure = each.cc_failure;
      const std::vector<Write> writes = each.failure ? std::vector<Write>() : each.writes();
      if (writes.empty() && !each.failure) continue;
      Change& change = changes.emplace_back(Change{each.port, {}, each.count_sets(writes)});
      for (const Write& write : writes) {
        if (std::ranges::count(change.parts, write.part) == 0) change.parts.push_back(write.part);
      }
    }
    return changes;
  }

  SyncReport audit(std::size_t mads, bool read_on) {
    SyncReport total;
    for (std::size_t left = records_.size();;) {
      for (std::size_t cost = 0; left > 0 && cost < mads; --left) {
        WriterRecord& record = records_[next_audit_];
        cost += (record.desired.lanes ? mads_per_check : 0) + (record.desired.cc ? mads_per_check : 0);
        if (record.managed()) record.doubt();
        cost += limits_.doubt(next_audit_) ? 1 : 0;
        next_audit_ = PortId{static_cast<std::uint32_t>((raw(next_audit_) + 1) % records_.size())};
        round_ += next_audit_ == PortId{} ? 1 : 0;
      }
      SyncReport slice = converge();
      const bool more = read_on && !slice.drifted.empty() && left > 0;
      total.add(std::move(slice));
      if (!more) return total;
    }
  }

  void check(PortId port, bool whole) {
    if (raw(port) >= records_.size()) return;
    records_[port].doubt(true);
    if (whole) records_[port].observed.lanes.reset();
    limits_.doubt(port);
    if (options_.stock_manager) limits_.excuse(port);
  }

  void check_all() {
    for (WriterRecord& record : records_) record.doubt();
    for (const PortId port : records_.ids()) limits_.doubt(port);
  }

  void adopt(Originals&& stored) {
    for (auto& [key, state] : stored) {
      PortState& own = originals[key];
      if (state.lanes) own.lanes = std::move(state.lanes);
      if (state.cc) own.cc = std::move(state.cc);
      if (state.limits) own.limits = state.limits;
    }
    limits_.start_over();
    for (WriterRecord& record : records_) {
      record.sources.reset();
      record.want({});
    }
  }

  Originals originals;

 private:
  PortTask task(PortId port, Desired desired) {
    return {engine_, port, records_[port].address, records_[port].observed, std::move(desired)};
  }

  void invalidate(PortId port) {
    for (const PortId end : {port, (*fabric_)[port].peer}) {
      if (end == no_port) continue;
      records_[end].observed = {.was_reset = true};
      if (fabric_->node_of(end).is_switch()) check_switch_and_adapters((*fabric_)[end].node);
    }
  }

  void check_switch_and_adapters(NodeId node) {
    for (unsigned number = 0; number <= (*fabric_)[node].port_count; ++number) {
      const PortId port = fabric_->port(node, number);
      const PortId peer = (*fabric_)[port].peer;
      records_[port].doubt(true);
      if (peer != no_port && !fabric_->node_of(peer).is_switch()) records_[peer].doubt(true);
    }
  }

  // A port without a link waits until it has one, and one that the probe missed until it is known what it
  // offers.
  [[nodiscard]] bool reachable(PortId port) const {
    return ((*fabric_)[port].linked() || (*fabric_)[port].number == 0) &&
           !std::ranges::binary_search(unanswered_, port);
  }

  // Fills the parts that are not wanted with their originals.
  [[nodiscard]] Desired or_originals(PortId port, Desired wanted) const {
    const WriterRecord& record = records_[port];
    const PortCapabilities& offer = record.address.offer;
    const bool lanes = !wanted.lanes && offer.has_lanes();
    const bool cc = !wanted.cc && offer.cc && (!record.address.on_switch() || record.key.number == 0);
    const auto found = lanes || cc ? originals.find(record.key) : originals.end();
    if (found == originals.end()) return wanted;
    const PortState& original = found->second;
    if (lanes && original.lanes) wanted.lanes = std::make_shared<const LaneState>(*original.lanes);
    if (cc && original.cc) wanted.cc = std::make_shared<const CcState>(*original.cc);
    return wanted;
  }

  // Whatever anyone writes there from now on is theirs.
  void forget_returned(WriterRecord& record) {
    PortState& original = originals[record.key];
    if (record.returns_lanes()) {
      original.lanes.reset();
      record.desired.lanes = record.observed.lanes = nullptr;
    }
    if (record.returns_cc()) {
      original.cc.reset();
      record.desired.cc = nullptr;
      record.observed.cc.reset();
    }
    if (original == PortState{}) originals.erase(record.key);
    unsaved_ = true;
  }

  Result<> persist() {
    Result<> saved = options_.persist ? options_.persist(originals) : Result<>();
    if (saved) unsaved_ = false;
    return saved;
  }

  template <class Start>
  void run(std::vector<PortTask>& tasks, Start start) {
    std::size_t next = 0;
    engine_.run({[&] {
      PortTask* each = next < tasks.size() ? &tasks[next++] : nullptr;
      if (each == nullptr) return false;
      if (engine_.cancelled() && !each->failure) each->failure = Failure::cancelled;
      if (!each->failure) start(*each);
      if (options_.progress) options_.progress(++steps_.first, steps_.second);
      return true;
    }});
  }

  // Brings every dirty port to what is desired of it.
  SyncReport converge() {
    SyncReport report;
    converge_tables(report);
    unsaved_ |= limits_.converge(report);
    if (unsaved_ && !report.error) report.error = error_of(persist());
    std::ranges::stable_sort(report.unconfirmed, {}, &Unconfirmed::port);
    const auto twice = std::ranges::unique(report.unconfirmed, {}, &Unconfirmed::port);
    report.unconfirmed.erase(twice.begin(), twice.end());
    std::ranges::sort(report.drifted);
    return report;
  }

  void converge_tables(SyncReport& report) {
    std::vector<PortId> ports;
    for (const PortId port : records_.ids()) {
      WriterRecord& record = records_[port];
      if (record.stranded) report.stranded.push_back(port);
      if (!record.dirty) continue;
      if (record.rest_left == 0) {
        ports.push_back(port);
      } else {
        --record.rest_left;
        report.unconfirmed.push_back({port, record.failure});
      }
    }
    if (ports.empty()) return;
    interleave_devices(*fabric_, ports);
    steps_ = {0, 2 * ports.size()};
    const auto others =
        std::ranges::stable_partition(ports, [this](PortId port) { return records_[port].urgent; });
    bring_about({ports.begin(), others.begin()}, report);
    bring_about(others, report);
  }

  void bring_about(std::span<const PortId> ports, SyncReport& report) {
    std::vector<PortTask> tasks;
    tasks.reserve(ports.size());
    for (const PortId port : ports) tasks.push_back(task(port, records_[port].desired));
    const std::uint64_t retries = engine_.counts().retries;
    run(tasks, [this](PortTask& each) { each.learn(round_); });
    const bool lossy = engine_.counts().retries != retries;
    if (!options_.observe) save_originals(tasks, report);
    run(tasks, [this](PortTask& each) {
      if (!options_.observe) return each.write();
      if (!each.writes().empty()) each.failure = Failure::observing;
    });
    for (PortTask& each : tasks) conclude(each, lossy, report);
  }

  void save_originals(std::vector<PortTask>& tasks, SyncReport& report) {
    std::vector<std::pair<PortTask*, PortState>> before;
    for (PortTask& each : tasks) {
      if (each.failure) continue;
      const WriterRecord& record = records_[each.port];
      PortState& original = originals[record.key];
      const bool lanes = each.desired().lanes && !original.lanes;
      const bool cc = each.desired().cc && !original.cc;
      if (lanes || cc) before.emplace_back(&each, original);
      if (lanes) original.lanes = *record.observed.lanes;
      if (cc) original.cc = record.observed.cc;
    }
    if (before.empty()) return;
    if (!report.error) report.error = error_of(persist());
    report.new_originals |= !report.error;
    if (!report.error) return;
    for (auto& [each, original] : before) {
      each->failure = Failure::not_saved;
      originals[records_[each->port].key] = std::move(original);
    }
    std::erase_if(originals, [](const auto& entry) { return entry.second == PortState{}; });
  }

  void conclude(PortTask& done, bool lossy, SyncReport& report) {
    WriterRecord& record = records_[done.port];
    // Once may be the subnet manager, writing between our Sets and the check.
    if (done.failure == Failure::one_map && record.rest > 0 && record.failure == Failure::one_map)
      report.one_map.push_back(done.port);
    if (done.cc_set_dropped)
      record.dropped_cc_sets = *done.cc_set_dropped ? record.dropped_cc_sets + (lossy ? 0 : 1) : 0;
    if (done.cc_failure == Failure::refused || done.cc_failure == Failure::not_kept ||
        record.dropped_cc_sets == most_dropped_sets) {
      report.cc_rejected.push_back(done.port);
      record.dropped_cc_sets = 0;
    }
    if (done.other_lanes) report.other_lanes.push_back(done.port);
    if (done.remapped) report.remapped.push_back(done.port);
    if (!done.failure) done.failure = done.cc_failure;
    report.sets += done.sets;
    report.ports_written += done.sets > 0 ? 1 : 0;
    if (done.drifted && !record.observed.was_reset && !options_.observe) report.drifted.push_back(done.port);
    record.observed.was_reset &= done.failure.has_value();
    if (!done.failure && !options_.observe && (record.returns_lanes() || record.returns_cc()))
      forget_returned(record);
    record.dirty = done.failure.has_value();
    const bool rejected = done.failure == Failure::refused || done.failure == Failure::not_kept ||
                          done.failure == Failure::one_map;
    record.rest_left = rejected ? record.rest : 0;
    record.rest = rejected ? std::clamp(2U * record.rest, 1U, longest_rest) : 0;
    if (!done.failure) return;
    record.failure = *done.failure;
    report.unconfirmed.push_back({done.port, record.failure});
  }

  mad::Engine& engine_;
  WriterOptions options_;
  LimitWriter limits_;
  const Fabric* fabric_ = nullptr;
  ByPort<WriterRecord> records_;
  std::vector<PortId> unanswered_;
  PortId next_audit_{};
  std::pair<std::size_t, std::size_t> steps_;  // done, and their total
  unsigned round_ = 0;
  bool unsaved_ = false;  // some originals have been forgotten, but are still stored
};

Writer::Writer(mad::Engine& engine, WriterOptions options, Originals originals)
    : state_(std::make_unique<State>(engine, std::move(options), std::move(originals))) {}
Writer::~Writer() = default;

void Writer::set_fabric(const Fabric& fabric, const Survey& survey) { state_->set_fabric(fabric, survey); }
SyncReport Writer::sync(const Settings& settings) { return state_->sync(settings); }
std::vector<Change> Writer::preview(const Settings& settings) { return state_->preview(settings); }
SyncReport Writer::audit(std::size_t mads, bool read_on) { return state_->audit(mads, read_on); }
void Writer::put_first(const std::function<bool(PortId)>& urgent) { state_->put_first(urgent); }
void Writer::check(PortId port) { state_->check(port, false); }
void Writer::check_whole(PortId port) { state_->check(port, true); }
void Writer::invalidate_all() { state_->check_all(); }
const Originals& Writer::originals() const { return state_->originals; }
void Writer::adopt_originals(Originals&& originals) { state_->adopt(std::move(originals)); }

SyncReport Writer::restore() {
  SyncReport report = sync({});
  for (const PortId port : std::exchange(report.stranded, {}))
    report.unconfirmed.push_back({port, Failure::not_offered});
  std::ranges::sort(report.unconfirmed, {}, &Unconfirmed::port);
  return report;
}

void SyncReport::add(SyncReport later) {
  later.ports_written += ports_written;
  later.sets += sets;
  later.drifted.insert(later.drifted.begin(), drifted.begin(), drifted.end());
  for (const auto list : {&SyncReport::one_map, &SyncReport::cc_rejected, &SyncReport::limits_rejected,
                          &SyncReport::limits_overwritten, &SyncReport::other_lanes, &SyncReport::remapped}) {
    std::set<PortId> both((this->*list).begin(), (this->*list).end());
    both.insert((later.*list).begin(), (later.*list).end());
    (later.*list).assign(both.begin(), both.end());
  }
  later.new_originals |= new_originals;
  if (!later.error) later.error = std::move(error);
  *this = std::move(later);
}

}  // namespace ibshare::apply
