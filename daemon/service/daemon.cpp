#include "service/daemon.hpp"

#include <fmt/core.h>
#include <systemd/sd-daemon.h>

#include <csignal>

#include "service/fabric_runner.hpp"
#include "service/metrics.hpp"
#include "service/plugin_server.hpp"
#include "service/requests.hpp"

namespace ibshare::service {
namespace {

// The last sync is cut short after this, well before systemd's patience ends.
constexpr std::chrono::seconds stop_patience{30};
constexpr std::chrono::milliseconds longest_sleep{100};

Now read_clocks() {
  return {std::chrono::steady_clock::now(), seconds(std::chrono::system_clock::now().time_since_epoch())};
}

// The run directory, held against a second daemon, and its sockets.
class RunDir {
 public:
  ~RunDir() {
    std::error_code ignored;
    for (const auto& socket : sockets_) std::filesystem::remove(socket, ignored);
  }

  Answer<> claim() {
    std::error_code error;
    std::filesystem::create_directories(path_, error);
    if (error)
      return fail({path_}, "cannot create: " + error.message(),
                  "set IBSHARE_RUN_DIR to a directory of yours");
    IBSHARE_TRY(lock, try_lock_file(path_ / "ibshared.lock"));
    if (!lock) {
      return refuse({{path_},
                     "another ibshared is running here",
                     "stop it, or give each subnet its own IBSHARE_RUN_DIR"});
    }
    lock_ = std::move(lock);
    return {};
  }

  Result<wire::UniqueFd> listen(std::string_view name) {
    return wire::listen_at(sockets_.emplace_back(path_ / name));
  }

 private:
  std::filesystem::path path_ = wire::run_dir();
  wire::UniqueFd lock_;
  std::vector<std::filesystem::path> sockets_;
};

// Joins the core to the sockets, the signals and the MAD thread.
class Daemon final : Peripherals {
 public:
  Daemon(const Config& config, Registry& registry)
      : config_(config), runner_(config), core_(config, registry, *this) {}

  Result<> load_keys() {
    IBSHARE_TRY(keys, mad::read_keys(config_.key_files));
    core_.set_cc_key(keys.cc_key);
    runner_.set_keys(std::move(keys));
    return {};
  }

  Result<> listen(RunDir& run_dir) {
    IBSHARE_CHECK(metrics_.listen(config_.metrics));
    IBSHARE_TRY(rules, AccessRules::of(config_));
    IBSHARE_TRY(control, run_dir.listen(wire::control_socket_name));
    control_.emplace(loop_, std::move(control), rules, [this](const auto& request, const Caller& caller) {
      const auto [done, total] = runner_.progress();
      core_.set_time(read_clocks());
      return respond(core_, request, caller, {done, total});
    });
    if (!config_.plugin) return {};
    IBSHARE_TRY(feed, run_dir.listen(wire::plugin_socket_name));
    plugin_.emplace(
        loop_, std::move(feed), rules,
        PluginServer::Events{[this](wire::Message message) { return on_message(std::move(message)); },
                             [this] { core_.on_manager_lost(); },
                             [this](Error why) { core_.on_plugin_refused(std::move(why)); }});
    return {};
  }

  void run() {
    const std::array watches{
        loop_.on_signal(SIGTERM, [this] { stop(); }), loop_.on_signal(SIGINT, [this] { stop(); }),
        loop_.on_signal(SIGHUP, [this] { reload(); }), loop_.on_descriptor(worker_.descriptor(), [this] {
          if (auto outcome = worker_.take()) core_.on_outcome(std::move(*outcome));
        })};
    sd_notify(0, "READY=1");
    for (step(); !core_.stopped(); step())
      loop_.run_once(std::min<Duration>(longest_sleep, config_.period / 4));
  }

 private:
  void send(const wire::Collect& collect) override { plugin_->send(collect); }
  void send(const wire::Tables& tables) override { plugin_->send(tables); }
  void start(Job job) override { worker_.start(std::move(job)); }
  void cancel() override { worker_.cancel(); }

  // After every event, so that no handler sees a core that is behind its registry.
  void step() {
    const Now now = read_clocks();
    core_.set_time(now);
    if (plugin_) plugin_->tidy(now.steady);
    control_->tidy(now.steady);
    core_.act();
    if (stop_deadline_ && now.steady > *stop_deadline_) worker_.cancel();
    if (std::exchange(reloading_, false)) sd_notify(0, "READY=1");

    const View view = core_.view();
    metrics_.serve(view);
    std::string status =
        fmt::format("STATUS={}, generation {}", to_string(view.state), view.registry.generation().number);
    if (status != status_) sd_notify(0, (status_ = std::move(status)).c_str());
  }

  Result<> on_message(wire::Message message) {
    // OpenSM adds each new port to guid2mkey.
    if (std::holds_alternative<wire::Snapshot>(message) && !config_.key_files.guid2mkey.empty())
      reload_keys();
    return core_.on_message(std::move(message));
  }

  void reload_keys() {
    if (const auto loaded = load_keys(); !loaded)
      log(Level::error, "keeping the old keys: " + loaded.error().text());
  }

  void reload() {
    const auto now =
        std::chrono::duration_cast<std::chrono::microseconds>(read_clocks().steady.time_since_epoch());
    sd_notify(0, fmt::format("RELOADING=1\nMONOTONIC_USEC={}", now.count()).c_str());
    log(Level::info, "reading the policy file and the keys again");
    reload_keys();
    core_.reload();
    reloading_ = true;
  }

  // A second signal ends the wait for the last sync.
  void stop() {
    sd_notify(0, "STOPPING=1");
    log(Level::info, "stopping");
    stop_deadline_ = read_clocks().steady + (stop_deadline_ ? Duration::zero() : stop_patience);
    core_.stop();
  }

  const Config& config_;
  EventLoop loop_;
  FabricRunner runner_;
  MadWorker worker_{runner_};
  Core core_;
  std::optional<ControlServer> control_;
  std::optional<PluginServer> plugin_;
  MetricsServer metrics_;
  std::optional<TimePoint> stop_deadline_;
  bool reloading_ = false;
  std::string status_;
};

void block_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  // The last two would end the process for a closed log pipe or a file size limit; the write fails instead.
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGPIPE, SIGXFSZ}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace

Answer<> run_daemon(const Config& config) {
  block_signals();
  Registry registry(config);
  IBSHARE_CHECK(registry.open());
  RunDir run_dir;
  if (auto claimed = run_dir.claim(); !claimed) return claimed;
  Daemon daemon(config, registry);
  IBSHARE_CHECK(daemon.load_keys());
  IBSHARE_CHECK(daemon.listen(run_dir));
  log(Level::info, fmt::format("ibshared {} is listening in {}", IBSHARE_VERSION, wire::run_dir().string()));
  daemon.run();
  return {};
}

}  // namespace ibshare::service
