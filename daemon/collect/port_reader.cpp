#include "collect/port_reader.hpp"

#include <algorithm>
#include <utility>

namespace ibshare::collect {

using mad::Attribute;

void Support::learn(const mad::Reply& reply, std::uint64_t sweep) {
  constexpr std::uint64_t longest_pause = 4096;
  if (reply.outcome == mad::Outcome::skipped || reply.outcome == mad::Outcome::busy) return;
  if (reply.ok() || reply.unsupported()) {
    offered = reply.ok();
  } else if (!offered) {
    next_try = sweep + pause;
    pause = std::min(pause * 4, longest_pause);
  }
}

struct PortReader::Job {
  PortId port{};
  ReadOrder order;
  mad::PerformanceOffer offer;
  int pending = 0;
  Reading reading;
  std::optional<mad::Reply> failure;  // of the data counters
};

void PortReader::with_offer(PortId port, const std::function<void(mad::PerformanceOffer)>& then) {
  const Node& node = fabric_.node_of(port);
  auto& offer = records_[node.is_switch() ? node.port0 : port].offer;
  if (offer) return then(*offer);
  engine_.submit({fabric_.lid_of(port), Attribute::performance_class_info},
                 [this, port, then, &offer](const mad::Reply& reply) {
                   if (reply.ok()) offer = mad::decode_performance_offer(reply.data);
                   // ClassPortInfo is optional for an agent that has only the basic counters.
                   if (reply.unsupported()) offer.emplace();
                   offer ? then(*offer) : report_failure(port, reply);
                 });
}

void PortReader::read(PortId port, ReadOrder order) {
  if (std::exchange(records_[port].read_in, sweep_) == sweep_) return;
  with_offer(port, [this, port, order](mad::PerformanceOffer offer) {
    const auto job = std::make_shared<Job>(Job{port, order, offer});
    if (offer.extended) ask(job, Attribute::port_counters_extended);
    if (!offer.extended || (order.wait && offer.wait && !offer.extended_wait))
      ask(job, Attribute::port_counters);
    if (order.by_sl && records_[port].by_sl.worth_asking(sweep_)) ask(job, Attribute::port_xmit_data_sl);
  });
}

void PortReader::report_failure(PortId port, const mad::Reply& reply) {
  if (reply.outcome == mad::Outcome::skipped || reply.outcome == mad::Outcome::busy) return;
  samples_.push_back(records_[port].baseline.unanswered(port, reply.at));
}

void PortReader::ask(const JobPointer& job, Attribute attribute) {
  mad::Request request = mad::read_counters(fabric_.lid_of(job->port), attribute, fabric_[job->port].number);
  request.optional = attribute == Attribute::port_xmit_data_sl;
  ++job->pending;
  engine_.submit(std::move(request), [this, job, attribute](const mad::Reply& reply) {
    store(*job, attribute, reply);
    if (--job->pending == 0) finish(*job);
  });
}

void PortReader::store(Job& job, Attribute attribute, const mad::Reply& reply) {
  if (attribute == Attribute::port_xmit_data_sl) {
    records_[job.port].by_sl.learn(reply, sweep_);
    if (reply.ok()) job.reading.by_sl = std::make_unique<WordsBySl>(mad::decode_xmit_words_by_sl(reply.data));
    return;
  }
  const bool extended = attribute == Attribute::port_counters_extended;
  const bool has_data = extended == job.offer.extended;
  mad::PortCounters counters;
  if (reply.ok()) {
    counters = extended ? mad::decode_extended_counters(reply.data) : mad::decode_port_counters(reply.data);
  }
  if (!reply.ok() || counters.port != fabric_[job.port].number) {
    if (has_data) job.failure = mad::Reply{.outcome = reply.outcome, .at = reply.at};
    return;
  }
  if (extended ? job.offer.extended_wait : job.offer.wait) job.reading.xmit_wait = counters.xmit_wait;
  if (!has_data) return;
  job.reading.at = reply.at;
  job.reading.xmit_words = counters.xmit_words;
  job.reading.rcv_words = counters.rcv_words;
  job.reading.xmit_packets = counters.xmit_packets;
}

// At an eighth of their range, which leaves room for half a second at 200 Gb/s.
void PortReader::clear_sls(PortId port, const WordsBySl& words) {
  std::uint16_t sls = 0;
  for (std::size_t sl = 0; sl < sl_count; ++sl) sls |= words[sl] >= std::uint64_t{1} << 29 ? 1U << sl : 0U;
  if (sls == 0) return;
  mad::Request request = mad::clear_xmit_data_by_sl(fabric_.lid_of(port), fabric_[port].number, sls);
  request.optional = true;
  engine_.submit(std::move(request), [&record = records_[port], sls](const mad::Reply& reply) {
    if (reply.outcome != mad::Outcome::refused) record.baseline.restart_sls(sls, reply.ok());
  });
}

void PortReader::finish(Job& job) {
  if (job.failure) return report_failure(job.port, *job.failure);
  PortRecord& record = records_[job.port];
  const Increment wait = job.reading.xmit_wait;
  const std::optional<WordsBySl> by_sl = job.reading.by_sl ? std::optional(*job.reading.by_sl) : std::nullopt;
  if (auto sample = record.baseline.advance(job.port, std::move(job.reading))) {
    record.waiting = sample->xmit_wait.value_or(0) > 0;
    samples_.push_back(std::move(*sample));
  }
  if (by_sl && job.order.clear_sls) clear_sls(job.port, *by_sl);
  if (job.offer.extended_wait || !wait || !job.order.clear_wait_from || *wait < *job.order.clear_wait_from)
    return;
  engine_.submit(mad::clear_xmit_wait(fabric_.lid_of(job.port), fabric_[job.port].number),
                 [&record](const mad::Reply& reply) {
                   if (reply.ok()) record.baseline.restart_wait(0);
                   // Also if skipped: it may have been sent, and only its reply not waited for.
                   if (!reply.ok() && reply.outcome != mad::Outcome::refused)
                     record.baseline.restart_wait(std::nullopt);
                 });
}

}  // namespace ibshare::collect
