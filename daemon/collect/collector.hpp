#pragma once

#include <memory>
#include <vector>

#include "fabric/sweep.hpp"
#include "fabric/topology.hpp"
#include "mad/engine.hpp"

namespace ibshare::collect {

struct CollectorOptions {
  bool cc = true;  // false: not one congestion control MAD
  // Clear a 32-bit PortXmitWait, and nothing else, at half its range. The collector's only Set.
  bool clear_wait_counters = true;
  // Up to this many host ports are all read in every sweep; beyond it they take turns.
  std::size_t hosts_read_every_sweep = 256;
  unsigned rotation = 4;  // sweeps in which every port gets its turn
  // The time that one slow device may take of a sweep.
  Duration patience = std::chrono::milliseconds(200);
};

// Reads counters and congestion logs, looking closely only where something moves. Uses the performance and
// congestion classes, never an SMP.
class Collector {
 public:
  explicit Collector(mad::Engine& engine, CollectorOptions options = {});
  ~Collector();
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;

  // The fabric must live until the next call. Baselines carry over by GUID. `managers` are the LIDs of
  // subnet managers: they get an optional attribute only once another device has answered it, because
  // ibsim hands what it does not know to the manager's process, which can crash on it.
  void set_fabric(const Fabric& fabric, std::vector<Lid> managers = {});
  // Takes effect with the next sweep.
  void set_options(CollectorOptions options);

  // A port's first reading is its baseline and gives no sample. A switch that does not answer is listed
  // as its port 0. Ids in the watch list that the fabric lacks are ignored.
  Sweep sweep(const WatchList& watch);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace ibshare::collect
