#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "collect/baseline.hpp"
#include "fabric/port_key.hpp"
#include "mad/engine.hpp"

namespace ibshare::collect {

// Half of the 32-bit PortXmitWait's range.
inline constexpr std::uint64_t half_wait_range = std::uint64_t{1} << 31;

// Whether a device has an optional attribute. Some say no and some say nothing, so silence is asked about
// again, ever more rarely.
struct Support {
  std::optional<bool> offered;
  std::uint64_t next_try = 0;  // a sweep's number
  std::uint64_t pause = 4;

  [[nodiscard]] bool worth_asking(std::uint64_t sweep) const { return offered.value_or(sweep >= next_try); }
  void learn(const mad::Reply& reply, std::uint64_t sweep);
};

// What is kept about one port from sweep to sweep.
struct PortRecord {
  PortKey key;
  std::optional<mad::PerformanceOffer> offer;  // on the port that has the LID
  Support by_sl;
  Baseline baseline;
  std::uint64_t read_in = 0;  // the last sweep that read it
  bool waiting = false;       // in its last sample
};

struct ReadOrder {
  bool wait = true;
  bool by_sl = false;
  std::optional<std::uint64_t> clear_wait_from;  // clear the 32-bit wait counter if it has reached this
  bool clear_sls = false;                        // clear per-SL counters before they can stick
};

// Reads single ports for one sweep, each at most once, with as few MADs as its device allows.
class PortReader {
 public:
  PortReader(mad::Engine& engine, const Fabric& fabric, ByPort<PortRecord>& records, std::uint64_t sweep,
             std::vector<PortSample>& samples)
      : engine_(engine), fabric_(fabric), records_(records), sweep_(sweep), samples_(samples) {}

  // Calls back with the offer of the device that answers for this port, asking for it the first time.
  // If there is none to be had, the port is reported instead.
  void with_offer(PortId port, const std::function<void(mad::PerformanceOffer)>& then);
  void read(PortId port, ReadOrder order);
  void report_failure(PortId port, const mad::Reply& reply);

 private:
  struct Job;
  using JobPointer = std::shared_ptr<Job>;

  void ask(const JobPointer& job, mad::Attribute attribute);
  void store(Job& job, mad::Attribute attribute, const mad::Reply& reply);
  void finish(Job& job);
  void clear_sls(PortId port, const WordsBySl& words);

  mad::Engine& engine_;
  const Fabric& fabric_;
  ByPort<PortRecord>& records_;
  std::uint64_t sweep_;
  std::vector<PortSample>& samples_;
};

}  // namespace ibshare::collect
