#include "lab/runner/virtual_daemon.hpp"

#include "intent/registry.hpp"
#include "reconcile/core.hpp"
#include "runner/runner.hpp"
#include "wire/readings.hpp"

namespace ibshare::lab {
namespace {

// As the kernel does, a part of the TID tells whose reply it is: here the top bit of its low half.
constexpr std::size_t owner_byte = 12;
constexpr int owner_shift = 7;
constexpr double unix_time_at_zero = 1'800'000'000;

Now clocks_at(TimePoint time) { return {time, unix_time_at_zero + seconds(time.time_since_epoch())}; }

}  // namespace

// One process's view of the devices. While it waits, everything else goes on.
class VirtualDaemon::Agent final : public mad::Transport {
 public:
  Agent(VirtualDaemon& host, int owner) : host_(host), owner_(owner) {}

  bool send(const mad::Packet& packet) override {
    mad::Packet tagged = packet;
    tagged.bytes[owner_byte] |= owner_ << owner_shift;
    return !cut && host_.devices_.send(tagged);
  }

  std::optional<mad::Packet> receive(TimePoint deadline) override {
    // A process that has ended waits for nothing.
    if (cut) skew_ += std::max(Duration{}, deadline - now());
    std::deque<mad::Packet>& inbox = host_.inboxes_[owner_];
    while (!cut && inbox.empty() && (host_.wait(deadline) || now() < deadline)) {
    }
    if (cut || inbox.empty()) return std::nullopt;
    const mad::Packet packet = inbox.front();
    inbox.pop_front();
    return packet;
  }

  [[nodiscard]] TimePoint now() const override { return host_.now() + skew_; }

  bool cut = false;

 private:
  VirtualDaemon& host_;
  int owner_;
  Duration skew_{};
};

struct VirtualDaemon::Process final : runner::Uplink {
  explicit Process(VirtualDaemon& owner)
      : host(owner),
        agent(owner, 0),
        registry(owner.config, owner.disk_),
        runner(owner.config, owner.disk_, *this) {}
  ~Process() override { agent.cut = true; }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  Result<mad::Transport*> open(Guid /*manager_port*/) override {
    return reopen().map([this]() -> mad::Transport* { return &agent; });
  }
  bool disturbed() override { return std::exchange(host.port_event_, false); }
  Result<> reopen() override { return host.port_up_ ? Result<>() : fail({}, "the local port is down", ""); }
  // Any port will do, and the first node of a subnet seldom leaves it.
  [[nodiscard]] mad::LocalPort port() const override {
    const auto& ports = host.snapshot_->fabric.ports();
    return {.guid = std::ranges::find_if(ports, [](const Port& each) { return each.guid != Guid{}; })->guid};
  }
  // A walk needs libibnetdisc, so the subnet is given.
  Result<discover::Discovery> discover(mad::Engine& engine) override {
    const wire::Snapshot& subnet = *host.snapshot_;
    engine.set_fabric(subnet.fabric);
    discover::Discovery found{subnet.fabric, subnet.routes, subnet.partitions};
    found.first_pkeys.resize(subnet.fabric.ports().size());
    const PortId local = discover::find_port_by_guid(subnet.fabric, port().guid);
    if (const auto answer = discover::ask_manager(engine, subnet.fabric, local))
      found.manager = answer->manager;
    return found;
  }

  VirtualDaemon& host;
  Agent agent;
  intent::Registry registry;
  runner::Runner runner;
  std::optional<reconcile::Core> core;
  std::shared_ptr<void> life = std::make_shared<int>();  // what is on the agenda for it lapses with this
  std::optional<runner::Job> job;                        // waiting or under way
  bool planning = false;
};

VirtualDaemon::VirtualDaemon(Config settings, intent::Disk& disk, mad::Transport& devices)
    : config(std::move(settings)),
      disk_(disk),
      devices_(devices),
      plugin_agent_(std::make_unique<Agent>(*this, 1)) {}

VirtualDaemon::~VirtualDaemon() { plugin_agent_->cut = true; }

bool VirtualDaemon::running() const { return process_ && process_->life; }
Status VirtualDaemon::status() const { return process_->core->status(); }
bool VirtualDaemon::idle() const { return !process_->job && !process_->planning; }

void VirtualDaemon::at(TimePoint time, std::function<void()> action) {
  agenda_.emplace(time, std::move(action));
}

Result<> VirtualDaemon::start() {
  restart_ = process_ != nullptr;
  if (restart_) return {};
  auto process = std::make_unique<Process>(*this);
  IBSHARE_TRY(opened, process->registry.open());
  process->core.emplace(config, std::move(opened));
  process->runner.set_keys(keys);
  process_ = std::move(process);
  inboxes_[0].clear();
  tell(reconcile::NewKeys{keys.cc_key, keys.cc_key_by_port});
  greet();
  tick(process_->life);
  return {};
}

void VirtualDaemon::stop() { tell(reconcile::Stop{}); }

// The process itself goes later, since a call of its own may be what led here.
void VirtualDaemon::kill() {
  if (!running()) return;
  process_->life.reset();
  process_->agent.cut = true;
  process_->runner.set_cancelled(true);
  collect_.reset();
}

void VirtualDaemon::tick(const std::weak_ptr<void>& life) {
  if (life.expired()) return;
  tell(reconcile::Tick{});
  at(now() + config.period / 4, [this, life] { tick(life); });
}

void VirtualDaemon::greet() {
  if (manager_) tell(wire::Message(*manager_));
  if (manager_ && snapshot_) tell(wire::Message(*snapshot_));
}

void VirtualDaemon::set_manager(std::optional<wire::Manager> manager) {
  manager_ = std::move(manager);
  if (manager_) return greet();
  collect_.reset();
  tell(reconcile::ManagerLost{});
}

void VirtualDaemon::set_subnet(const Subnet& subnet) {
  snapshot_ = std::make_shared<const wire::Snapshot>(wire::Snapshot{snapshot_ ? snapshot_->serial + 1 : 1,
                                                                    subnet.fabric, subnet.routes,
                                                                    subnet.partitions, subnet.site_sls});
  greet();
}

reconcile::Ticket VirtualDaemon::ask(intent::Change change) {
  const reconcile::Ticket ticket{++last_ticket_};
  tell(reconcile::Request{ticket, std::move(change), "lab"});
  return ticket;
}

void VirtualDaemon::reload_keys(mad::Keys next) {
  process_->runner.set_keys(keys = std::move(next));
  tell(reconcile::NewKeys{keys.cc_key});
}

void VirtualDaemon::disturb_port(bool up) {
  port_up_ = up;
  port_event_ = true;
}

void VirtualDaemon::tell(reconcile::Event event) {
  if (running() && before_event) before_event(event);
  if (!running()) return;
  for (reconcile::Effect& effect : process_->core->handle(std::move(event), clocks_at(now()))) {
    if (running() && on_effect) on_effect(effect);
    if (running()) perform(std::move(effect));
  }
  if (process_->core->stopped()) kill();
}

void VirtualDaemon::perform(reconcile::Effect effect) {
  if (auto* order = std::get_if<intent::Order>(&effect)) {
    process_->planning = true;
    at(now() + planning_time, [this, life = std::weak_ptr(process_->life), order = std::move(*order)] {
      if (life.expired()) return;
      process_->planning = false;
      tell(process_->registry.run(order));
    });
  } else if (auto* job = std::get_if<runner::Job>(&effect)) {
    process_->runner.set_cancelled(false);
    process_->job = std::move(*job);
  } else if (std::holds_alternative<reconcile::CancelJob>(effect)) {
    process_->runner.set_cancelled(true);
  } else if (auto* reply = std::get_if<reconcile::Reply>(&effect)) {
    replies[reply->request.ticket] = std::move(*reply);
  } else if (auto* tables = std::get_if<std::shared_ptr<const wire::Tables>>(&effect)) {
    plugin_tables = *tables;
  } else if (auto* collect = std::get_if<wire::Collect>(&effect)) {
    if (!collect_) at(now(), [this, round = ++collecting_round_] { sweep(round); });
    collect_ = std::move(*collect);
  }
}

void VirtualDaemon::sweep(int round) {
  if (!collect_ || round != collecting_round_) return;
  const TimePoint next = now() + collect_->period;
  if (collecting && !sweeping_ && collect_->serial == snapshot_->serial) {
    const wire::Collect orders = *collect_;
    if (before_sweep) before_sweep();
    if (!collector_) collector_.emplace(plugin_engine_.emplace(*plugin_agent_, orders.pace));
    plugin_engine_->set_keys(wire::keys_of(orders));
    if (collector_snapshot_ != snapshot_) collector_->set_fabric(snapshot_->fabric, orders.managers);
    collector_snapshot_ = snapshot_;
    sweeping_ = true;
    wire::Readings readings = wire::take_readings(orders, *collector_, *plugin_engine_);
    sweeping_ = false;
    if (collect_) tell(wire::Message(std::move(readings)));
  }
  at(next, [this, round] { sweep(round); });
}

// Does one thing from the agenda, or waits for one reply. False if there was neither.
bool VirtualDaemon::wait(TimePoint until) {
  if (!agenda_.empty() && agenda_.begin()->first <= now()) {
    agenda_.extract(agenda_.begin()).mapped()();
    return true;
  }
  auto packet = devices_.receive(agenda_.empty() ? until : std::min(until, agenda_.begin()->first));
  if (!packet) return false;
  const int owner = packet->bytes[owner_byte] >> owner_shift;
  packet->bytes[owner_byte] &= ~(1 << owner_shift);
  inboxes_[owner].push_back(*packet);
  return true;
}

void VirtualDaemon::step(TimePoint until) {
  if (process_ && !running()) {
    process_.reset();
    if (restart_) (void)start();
  } else if (process_ && process_->job) {
    runner::Outcome outcome = process_->runner.run(*process_->job);
    process_->job.reset();
    tell(std::move(outcome));
  } else {
    wait(until);
  }
}

void VirtualDaemon::run_until(TimePoint time) {
  while (now() < time) step(time);
}

bool VirtualDaemon::run_until(const std::function<bool()>& done, Duration limit) {
  const TimePoint end = now() + limit;
  while (!done() && now() < end) step(end);
  return done();
}

}  // namespace ibshare::lab
