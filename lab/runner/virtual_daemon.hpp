#pragma once

#include <deque>
#include <functional>
#include <map>

#include "collect/collector.hpp"
#include "intent/disk.hpp"
#include "reconcile/events.hpp"
#include "reconcile/status.hpp"

namespace ibshare::lab {

// The shipped core, registry and MAD runner, with a stand-in for OpenSM's plugin, on one thread and in the
// time of a transport. Requests, plans and counter sweeps go on while a job waits for its replies, as they do
// in ibshared.
class VirtualDaemon {
 public:
  // The disk, which holds the policy file, and the devices must outlive it. ibshared is not yet started.
  VirtualDaemon(Config settings, intent::Disk& disk, mad::Transport& devices);
  ~VirtualDaemon();
  VirtualDaemon(const VirtualDaemon&) = delete;
  VirtualDaemon& operator=(const VirtualDaemon&) = delete;

  // Time passes only in these two, and may overshoot by a job. The second is false if `limit` passes first.
  void run_until(TimePoint time);
  bool run_until(const std::function<bool()>& done, Duration limit);
  [[nodiscard]] TimePoint now() const { return devices_.now(); }
  // Calls `action` at that time, also in the middle of a job. It may use all that follows.
  void at(TimePoint time, std::function<void()> action);

  // If ibshared is still running, it starts again as soon as it has ended.
  Result<> start();
  void stop();  // as SIGTERM does
  void kill();  // at once: no MAD, message or reply of it gets out any more
  [[nodiscard]] bool running() const;

  // The plugin passes these on, and repeats the first two to a daemon that starts later.
  void set_manager(std::optional<wire::Manager> manager);  // empty: OpenSM is down
  void set_subnet(const Subnet& subnet);
  void tell(reconcile::Event event);
  // Its reply arrives in `replies`.
  reconcile::Ticket ask(intent::Change change);
  // The local port reports an event, and can then be opened again or not.
  void disturb_port(bool up);
  // As SIGHUP does, to a daemon that is running.
  void reload_keys(mad::Keys next);

  // These two need a daemon that is running.
  [[nodiscard]] Status status() const;
  // No order or job is waiting or under way.
  [[nodiscard]] bool idle() const;

  Config config;
  mad::Keys keys;
  Duration planning_time{};  // that each order to the registry takes
  bool collecting = true;    // false: the plugin reads no counters
  std::map<reconcile::Ticket, reconcile::Reply> replies;
  std::shared_ptr<const wire::Tables> plugin_tables;  // the last that it was given
  std::function<void(const reconcile::Event&)> before_event;
  std::function<void(const reconcile::Effect&)> on_effect;
  std::function<void()> before_sweep;

 private:
  class Agent;
  struct Process;

  void perform(reconcile::Effect effect);
  void greet();
  void sweep(int round);
  void tick(const std::weak_ptr<void>& life);
  void step(TimePoint until);
  bool wait(TimePoint until);

  intent::Disk& disk_;
  mad::Transport& devices_;
  std::multimap<TimePoint, std::function<void()>> agenda_;
  std::array<std::deque<mad::Packet>, 2> inboxes_;  // the daemon's and the plugin's
  std::uint64_t last_ticket_ = 0;
  bool restart_ = false;
  bool port_up_ = true;
  bool port_event_ = false;

  std::optional<wire::Manager> manager_;
  std::shared_ptr<const wire::Snapshot> snapshot_;
  std::optional<wire::Collect> collect_;
  int collecting_round_ = 0;  // a sweep that was planned in another is void
  bool sweeping_ = false;
  std::unique_ptr<Agent> plugin_agent_;
  std::optional<mad::Engine> plugin_engine_;
  std::shared_ptr<const wire::Snapshot> collector_snapshot_;
  std::optional<collect::Collector> collector_;

  std::unique_ptr<Process> process_;
};

}  // namespace ibshare::lab
