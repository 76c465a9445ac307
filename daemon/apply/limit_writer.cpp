#include "apply/limit_writer.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

#include "apply/port_io.hpp"
#include "mad/subnet_attributes.hpp"

namespace ibshare::apply {
namespace {

// An adapter that restarts loses its limits. One that loses them twice in this time, on a link that has
// stayed up, has another writer.
constexpr auto reset_memory = std::chrono::hours(1);
// Syncs between attempts at a port that will not take its original back.
constexpr std::uint8_t rest_after_rejection = 8;

RateLimits tighter(RateLimits original, const RateLimits& wanted) {
  for (std::size_t sl = 0; sl < sl_count; ++sl) {
    const std::uint32_t limit = std::min(wanted[sl], max_rate_limit);
    if (limit != 0 && (original[sl] == 0 || limit < original[sl])) original[sl] = limit;
  }
  return original;
}

}  // namespace

struct LimitWriter::Task {
  PortId port{};
  mad::Bytes found;
  std::optional<Failure> failure;
  bool written = false;
};

void LimitWriter::set_fabric(const Fabric& fabric, const Survey& survey) {
  fabric_ = &fabric;
  shared_ |= survey.managers.size() > 1;
  yielded_ = false;
  ports_.clear();
  records_ = carry_over(std::move(records_), fabric);
  for (const PortId port : records_.ids()) {
    Record& record = records_[port];
    const PortKey peer = peer_key(fabric, port);
    record = {.key = record.key,
              .peer = peer,
              .offered = survey.capabilities[port].rate_limits,
              .last_reset = record.peer == peer ? record.last_reset : std::nullopt,
              .ours = std::move(record.ours)};
    if (!fabric[port].linked() || fabric.node_of(port).is_switch()) continue;
    ports_.push_back(port);
    want(record, nullptr);
  }
}

void LimitWriter::want(Record& record, std::shared_ptr<const RateLimits> limits) {
  record.wanted = std::move(limits);
  const auto original = originals_.find(record.key);
  record.dirty = record.involved =
      !returns(record) || (original != originals_.end() && original->second.limits);
}

void LimitWriter::want(const Settings& settings) {
  assert(settings.limits.empty() || settings.limits.size() == fabric_->ports().size());
  const std::shared_ptr<const RateLimits> none;
  for (const PortId port : ports_) {
    Record& record = records_[port];
    const auto& limits = settings.limits.empty() ? none : settings.limits[port];
    if (limits != record.wanted && !(limits && record.wanted && *limits == *record.wanted))
      want(record, limits);
  }
}

bool LimitWriter::doubt(PortId port) {
  return raw(port) < records_.size() && (records_[port].dirty = records_[port].involved);
}

void LimitWriter::excuse(PortId port) {
  if (raw(port) < records_.size()) records_[port].last_reset.reset();
}

void LimitWriter::start_over() {
  // The other daemon's limits must not pass for a subnet manager's.
  if (shared_) {
    for (Record& record : records_) record.ours.clear();
  }
  for (const PortId port : ports_) {
    want(records_[port], nullptr);
    excuse(port);
  }
}

// An original goes back even where limiters have since been turned off: it shows that we wrote there.
bool LimitWriter::returns(const Record& record) const {
  return !record.wanted || !record.offered || record.rejected || yielded_;
}

bool LimitWriter::converge(SyncReport& report) {
  std::vector<Task> tasks;
  for (const PortId port : ports_) {
    Record& record = records_[port];
    if (!record.dirty) continue;
    if (record.rest_left == 0) {
      tasks.push_back({port});
    } else {
      --record.rest_left;
      report.unconfirmed.push_back({port, record.failure});
    }
  }
  const std::uint64_t retries = engine_.counts().retries;
  each(tasks, &LimitWriter::read);
  lossy_ = engine_.counts().retries != retries;
  save_originals(tasks, report);
  each(tasks, &LimitWriter::write);
  bool forgot = false;
  for (const Task& task : tasks) forgot |= conclude(task, report);
  // Every report repeats these, since one may be dropped with its job.
  for (const PortId port : ports_) {
    const Record& record = records_[port];
    if (record.rejected) report.limits_rejected.push_back(port);
    if (record.overwritten) report.limits_overwritten.push_back(port);
    if (record.involved && record.site_limit) report.site_limited.push_back(port);
  }
  return forgot;
}

void LimitWriter::each(std::vector<Task>& tasks, void (LimitWriter::*start)(Task&)) {
  if (tasks.empty()) return;
  std::size_t next = 0;
  engine_.run({[&] {
    if (next == tasks.size()) return false;
    if (Task& task = tasks[next++]; !task.failure) (this->*start)(task);
    return true;
  }});
}

void LimitWriter::read(Task& task) {
  engine_.submit({fabric_->lid_of(task.port), mad::Attribute::rate_limits, records_[task.port].key.number},
                 [&task](const mad::Reply& reply) {
                   if (!reply.ok()) return void(task.failure = failure_of(reply));
                   task.found.assign(reply.data.begin(), reply.data.begin() + mad::rate_limits_bytes);
                 });
}

// The port's original, if it has none yet or another writer has given it a new one.
std::optional<RateLimits> LimitWriter::original_now(const Task& task) {
  Record& record = records_[task.port];
  const RateLimits found = mad::decode_rate_limits(task.found);
  std::optional<RateLimits> original = originals_[record.key].limits;
  if (!original) return found;
  if (record.ours.empty() || std::ranges::count(record.ours, found) > 0) return std::nullopt;
  if (found == *original || found == RateLimits{}) {
    const auto last = std::exchange(record.last_reset, engine_.now());
    if (!last || engine_.now() - *last > reset_memory) return std::nullopt;
  }
  yielded_ = true;
  record.overwritten = true;
  for (std::size_t sl = 0; sl < sl_count; ++sl) {
    if (std::ranges::none_of(record.ours, [&](const RateLimits& ours) { return ours[sl] == found[sl]; }))
      (*original)[sl] = found[sl];
  }
  return original;
}

void LimitWriter::save_originals(std::vector<Task>& tasks, SyncReport& report) {
  std::vector<std::pair<Task*, std::optional<RateLimits>>> before;
  for (Task& task : tasks) {
    if (task.failure) continue;
    if (const auto original = original_now(task))
      before.emplace_back(&task, std::exchange(originals_[records_[task.port].key].limits, original));
  }
  if (before.empty()) return;
  const Result<> saved = persist_();
  if (saved) return;
  report.error = saved.error();
  for (const auto& [task, original] : before) {
    task->failure = Failure::not_saved;
    originals_[records_[task->port].key].limits = original;
  }
  std::erase_if(originals_, [](const auto& entry) { return entry.second == PortState{}; });
}

void LimitWriter::write(Task& task) {
  Record& record = records_[task.port];
  const RateLimits original = originals_[record.key].limits.value_or(RateLimits{});
  const RateLimits limits = returns(record) ? original : tighter(original, *record.wanted);
  record.site_limit = original != RateLimits{};
  record.ours = {mad::decode_rate_limits(task.found)};
  if (record.ours.front() == limits) return;
  record.ours.push_back(limits);
  // Optional, or a dropped Set would have the engine give up on the port's lanes too.
  engine_.submit({fabric_->lid_of(task.port), mad::Attribute::rate_limits, record.key.number,
                  mad::Method::set, mad::encode_rate_limits(limits, task.found), true},
                 [this, &task, &record, limits](const mad::Reply& reply) {
                   record.dropped_sets =
                       reply.outcome == mad::Outcome::no_reply ? record.dropped_sets + (lossy_ ? 0 : 1) : 0;
                   if (!reply.ok()) return void(task.failure = failure_of(reply));
                   task.written = true;
                   if (record.proven && mad::decode_rate_limits(reply.data) == limits)
                     return void(record.ours = {limits});
                   // The reply may only echo the Set.
                   engine_.submit(
                       {fabric_->lid_of(task.port), mad::Attribute::rate_limits, record.key.number},
                       [&task, &record, limits](const mad::Reply& check) {
                         if (!check.ok()) return void(task.failure = failure_of(check));
                         record.ours = {mad::decode_rate_limits(check.data)};
                         record.proven = record.ours.front() == limits;
                         if (!record.proven) task.failure = Failure::not_kept;
                       });
                 });
}

bool LimitWriter::conclude(const Task& task, SyncReport& report) {
  Record& record = records_[task.port];
  report.sets += task.written && !task.failure ? 1 : 0;
  report.ports_written += task.written && !task.failure ? 1 : 0;
  record.dirty = task.failure.has_value();
  if (task.failure) {
    report.unconfirmed.push_back({task.port, record.failure = *task.failure});
    if (task.failure == Failure::refused || task.failure == Failure::not_kept ||
        record.dropped_sets >= most_dropped_sets) {
      record.rest_left = returns(record) ? rest_after_rejection : 0;
      record.dropped_sets = 0;
      record.rejected = true;
    }
    return false;
  }
  if (!returns(record)) return false;
  // Whatever anyone writes there from now on is theirs.
  record.involved = false;
  record.ours.clear();
  PortState& original = originals_[record.key];
  original.limits.reset();
  if (original == PortState{}) originals_.erase(record.key);
  return true;
}

}  // namespace ibshare::apply
