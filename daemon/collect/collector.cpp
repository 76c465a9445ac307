#include "collect/collector.hpp"

#include <algorithm>
#include <limits>
#include <unordered_map>
#include <utility>

#include "collect/log_reader.hpp"
#include "collect/port_reader.hpp"

namespace ibshare::collect {

using mad::Attribute;

// Our own MADs move every data counter a little. Under this part of its slowest link's rate, a switch is
// idle.
constexpr double idle_fraction = 0.01;

struct SwitchRecord {
  NodeId node{};
  std::vector<PortId> ports;  // the linked ones
  double idle_words_per_second = 0;
  Support cc;
  Support has_log;
  LogReader log;
  // The all-ports sums.
  TimePoint at{};
  Increment xmit_words;
  Increment xmit_wait;
  bool waiting = false;  // the wait sum moved when last read
  bool marking = false;  // the log had news when last read
  bool sums_refused = false;
};

class Collector::State {
 public:
  State(mad::Engine& engine, CollectorOptions chosen) : options(chosen), engine_(engine) {}

  void set_fabric(const Fabric& fabric, std::vector<Lid> managers) {
    fabric_ = &fabric;
    managers_ = std::move(managers);
    engine_.set_fabric(fabric);
    records_ = carry_over(std::move(records_), fabric);
    hosts_ = fabric.host_ports();
    auto before = std::exchange(switches_, {});
    order_.clear();
    for (const NodeId node : fabric.switches()) {
      SwitchRecord& record = switches_[fabric[node].guid] = std::move(before[fabric[node].guid]);
      record.node = node;
      record.ports.clear();
      Gbps slowest = std::numeric_limits<Gbps>::max();
      for (unsigned number = 1; number <= fabric[node].port_count; ++number) {
        const PortId port = fabric.port(node, number);
        if (!fabric[port].linked()) continue;
        record.ports.push_back(port);
        slowest = std::min(slowest, fabric[port].link.gbps());
      }
      record.idle_words_per_second = slowest * idle_fraction * (1e9 / 32);
      order_.push_back(&record);
    }
  }

  Sweep sweep(const WatchList& watch) {
    if (fabric_ == nullptr) return {engine_.now()};
    ++sweep_;
    result_ = {};
    reader_.emplace(engine_, *fabric_, records_, sweep_, result_.ports);
    watched_.assign(fabric_->ports().size(), Watch::no);
    for (const PortId port : watch.ports) mark(port, Watch::counters);
    for (const PortId port : watch.by_sl) mark(port, Watch::by_sl);

    // Switches first: what they show decides whether the hosts' wait counters are worth a MAD.
    run_over(order_.size(), [this](std::size_t i) { visit_switch(*order_[i]); });
    const bool congestion =
        std::ranges::any_of(order_,
                            [](const SwitchRecord* record) { return record->waiting || record->marking; }) ||
        std::ranges::any_of(result_.ports, [](const PortSample& sample) { return sample.xmit_wait > 0U; });
    const TimePoint hosts_from = engine_.now();
    run_over(hosts_.size(), [&](std::size_t i) { visit_host(i, congestion); });
    for (const PortId port : hosts_) {
      if (const auto total = records_[port].baseline.total(port, hosts_from))
        result_.totals.push_back(*total);
    }

    std::ranges::sort(result_.ports, {}, &PortSample::port);
    std::ranges::sort(result_.logs, {}, &CongestionLog::node);
    result_.at = engine_.now();
    return std::move(result_);
  }

  CollectorOptions options;

 private:
  enum class Watch : std::uint8_t { no, counters, by_sl };

  void mark(PortId port, Watch how) {
    if (raw(port) < watched_.size()) watched_[port] = how;
  }

  template <class Visit>
  void run_over(std::size_t count, Visit visit) {
    std::size_t next = 0;
    const auto feed = [&] {
      if (next < count) visit(next++);
      return next < count && !engine_.cancelled();
    };
    engine_.run({feed, options.patience});
  }

  [[nodiscard]] bool has_turn(std::size_t index) const {
    return (index + sweep_) % std::max(options.rotation, 1U) == 0;
  }

  [[nodiscard]] bool small_fabric() const { return hosts_.size() <= options.hosts_read_every_sweep; }

  [[nodiscard]] bool is_manager(Lid lid) const {
    return std::ranges::find(managers_, lid) != managers_.end();
  }

  [[nodiscard]] ReadOrder usual_order() const {
    return {.clear_wait_from = options.clear_wait_counters ? std::optional(half_wait_range) : std::nullopt};
  }

  void visit_host(std::size_t index, bool congestion) {
    const PortId port = hosts_[index];
    const PortRecord& record = records_[port];
    const bool first = record.read_in == 0;
    const bool watched = watched_[port] != Watch::no;
    if (!first && !watched && !small_fabric() && !has_turn(index)) return;
    ReadOrder order = usual_order();
    order.wait = first || watched || congestion || record.waiting;
    order.by_sl = watched_[port] == Watch::by_sl && (!is_manager(fabric_->lid_of(port)) || by_sl_seen());
    order.clear_sls = options.clear_wait_counters;
    reader_->read(port, order);
  }

  [[nodiscard]] bool by_sl_seen() const {
    return std::ranges::any_of(hosts_, [&](PortId port) { return records_[port].by_sl.offered == true; });
  }

  [[nodiscard]] bool cc_seen() const {
    return host_cc_.offered == true ||
           std::ranges::any_of(order_, [](const SwitchRecord* record) { return record->cc.offered == true; });
  }

  [[nodiscard]] PortId port0(const SwitchRecord& record) const { return (*fabric_)[record.node].port0; }
  [[nodiscard]] Lid lid(const SwitchRecord& record) const { return fabric_->lid_of(port0(record)); }

  void visit_switch(SwitchRecord& record) {
    reader_->with_offer(port0(record), [this, &record](mad::PerformanceOffer offer) {
      if (offer.all_ports && !record.sums_refused) return read_sums(record, offer);
      read_log(record);
      read_in_rotation(record);
    });
  }

  void ask_sums(SwitchRecord& record, Attribute attribute,
                std::function<void(const mad::PortCounters&, TimePoint)> then) {
    engine_.submit(mad::read_counters(lid(record), attribute, mad::all_ports),
                   [this, &record, attribute, then = std::move(then)](const mad::Reply& reply) {
                     if (reply.ok()) {
                       return then(attribute == Attribute::port_counters
                                       ? mad::decode_port_counters(reply.data)
                                       : mad::decode_extended_counters(reply.data),
                                   reply.at);
                     }
                     record.waiting = record.marking = false;
                     if (!reply.unsupported()) return reader_->report_failure(port0(record), reply);
                     record.sums_refused = true;
                     read_in_rotation(record);
                   });
  }

  void read_sums(SwitchRecord& record, mad::PerformanceOffer offer) {
    const Attribute attribute = offer.extended ? Attribute::port_counters_extended : Attribute::port_counters;
    ask_sums(record, attribute, [this, &record, offer](const mad::PortCounters& sums, TimePoint at) {
      const Increment words = moved(std::exchange(record.xmit_words, sums.xmit_words), sums.xmit_words);
      const double idle_words = record.idle_words_per_second * seconds(at - std::exchange(record.at, at));
      const bool busy = !words || static_cast<double>(*words) > idle_words;
      // With congestion control at work nobody waits, so only the log shows a root.
      if (busy || record.marking) read_log(record);
      read_watched(record);
      if (offer.extended_wait || (!offer.extended && offer.wait))
        return judge_wait(record, sums.xmit_wait, offer);
      if (!offer.wait) return busy ? read_in_rotation(record) : void();
      // An idle switch still gets a turn: a port that waits all the time sends nothing.
      if (!busy && !record.waiting && !small_fabric() && !has_turn(raw(record.node))) return;
      ask_sums(record, Attribute::port_counters,
               [this, &record, offer](const mad::PortCounters& basic, TimePoint) {
                 judge_wait(record, basic.xmit_wait, offer);
               });
    });
  }

  void judge_wait(SwitchRecord& record, std::uint64_t sum, mad::PerformanceOffer offer) {
    const Increment before = std::exchange(record.xmit_wait, sum);
    const bool was_waiting = record.waiting;
    // A sum that went back was cleared, and may have moved since.
    record.waiting = before && sum != mad::stuck_counter && moved(before, sum) != Increment(0);
    ReadOrder order = usual_order();
    if (options.clear_wait_counters && !offer.extended_wait && sum >= half_wait_range) {
      // Many ports can fill the sum with none of them near its own limit. Clearing each that holds more than
      // its part of a quarter of the range leaves the sum under that quarter.
      order.clear_wait_from = half_wait_range / 2 / ((*fabric_)[record.node].port_count + 1U);
      if (before && *before >= half_wait_range) return clear_stubborn_sum(record, order);
    } else if (sum == mad::stuck_counter) {
      return read_in_rotation(record);
    } else if (!record.waiting && !was_waiting) {
      return;
    }
    read_all(record, order);
  }

  // The sum stayed high: a port without a link holds it, or the device does not let us clear.
  void clear_stubborn_sum(SwitchRecord& record, const ReadOrder& order) {
    if (!record.waiting && !has_turn(raw(record.node))) return read_in_rotation(record);
    for (unsigned number = 0; number <= (*fabric_)[record.node].port_count; ++number) {
      const PortId port = fabric_->port(record.node, number);
      if (number != 0 && !(*fabric_)[port].linked()) reader_->read(port, order);
    }
    read_all(record, order);
  }

  // Starts at another port each time, so that a slow switch does not always run out of time at the same ones.
  void read_all(const SwitchRecord& record, const ReadOrder& order) {
    constexpr std::size_t stride = 7;
    for (std::size_t i = 0; i < record.ports.size(); ++i) {
      reader_->read(record.ports[(i + sweep_ * stride) % record.ports.size()], order);
    }
  }

  void read_watched(const SwitchRecord& record) {
    for (const PortId port : record.ports) {
      if (watched_[port] != Watch::no) reader_->read(port, usual_order());
    }
  }

  void read_in_rotation(const SwitchRecord& record) {
    read_watched(record);
    for (const PortId port : record.ports) {
      if (small_fabric() || has_turn(raw(port)) || records_[port].waiting) reader_->read(port, usual_order());
    }
  }

  void read_log(SwitchRecord& record) {
    record.marking = false;
    if (!options.cc || !record.cc.worth_asking(sweep_) || !record.has_log.worth_asking(sweep_)) return;
    if (record.cc.offered != true) return probe_cc(record);
    engine_.submit({lid(record), Attribute::congestion_log}, [this, &record](const mad::Reply& reply) {
      record.has_log.learn(reply, sweep_);
      if (!reply.ok()) return;
      auto news = record.log.advance(*fabric_, record.node, mad::decode_switch_log(reply.data));
      if (!news) return;
      record.marking = true;
      for (const PortId port : news->marking_ports) reader_->read(port, usual_order());
      result_.logs.push_back(std::move(*news));
    });
  }

  // ibsim takes other congestion MADs for SMPs, and this is the one that it refuses.
  void probe_cc(SwitchRecord& record) {
    if (is_manager(lid(record)) && !cc_seen()) return probe_host_cc();
    engine_.submit({lid(record), Attribute::cc_class_info}, [this, &record](const mad::Reply& reply) {
      record.cc.learn(reply, sweep_);
      if (reply.ok()) read_log(record);
    });
  }

  // The manager's switch may be the only one, and then a host has to show that the class is known here.
  void probe_host_cc() {
    if (hosts_.empty() || order_.size() > 1 || !host_cc_.worth_asking(sweep_)) return;
    const Lid host = fabric_->lid_of(hosts_[sweep_ % hosts_.size()]);
    if (is_manager(host)) return;
    engine_.submit({host, Attribute::cc_class_info},
                   [this](const mad::Reply& reply) { host_cc_.learn(reply, sweep_); });
  }

  mad::Engine& engine_;
  const Fabric* fabric_ = nullptr;
  std::vector<Lid> managers_;
  ByPort<PortRecord> records_;
  std::unordered_map<Guid, SwitchRecord> switches_;
  std::vector<SwitchRecord*> order_;
  std::vector<PortId> hosts_;
  Support host_cc_;

  std::uint64_t sweep_ = 0;
  ByPort<Watch> watched_;
  Sweep result_;
  std::optional<PortReader> reader_;
};

Collector::Collector(mad::Engine& engine, CollectorOptions options)
    : state_(std::make_unique<State>(engine, options)) {}
Collector::~Collector() = default;

void Collector::set_fabric(const Fabric& fabric, std::vector<Lid> managers) {
  state_->set_fabric(fabric, std::move(managers));
}
void Collector::set_options(CollectorOptions options) { state_->options = options; }
Sweep Collector::sweep(const WatchList& watch) { return state_->sweep(watch); }

}  // namespace ibshare::collect
