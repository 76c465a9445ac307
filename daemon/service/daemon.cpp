#include "service/daemon.hpp"

#include <fmt/core.h>
#include <systemd/sd-daemon.h>

#include <asio/io_context.hpp>
#include <asio/signal_set.hpp>
#include <asio/steady_timer.hpp>
#include <csignal>

#include "https/server.hpp"
#include "intent/registry.hpp"
#include "reconcile/core.hpp"
#include "runner/runner.hpp"
#include "service/control_server.hpp"
#include "service/local_uplink.hpp"
#include "service/log.hpp"
#include "service/metrics_server.hpp"
#include "service/plugin_server.hpp"
#include "usage/meter.hpp"

namespace ibshare::service {
namespace {

// The last sync is cut short after this, well before systemd's patience ends.
constexpr std::chrono::seconds stop_patience{30};
constexpr std::chrono::milliseconds longest_sleep{100};

Now read_clocks() {
  return {std::chrono::steady_clock::now(), seconds(std::chrono::system_clock::now().time_since_epoch())};
}

void mask_signals(int how, std::initializer_list<int> numbers) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : numbers) sigaddset(&signals, number);
  pthread_sigmask(how, &signals, nullptr);
}

// From the plugin, or from a walk. A walk that fails may have lacked a key.
bool brings_subnet(const reconcile::Event& event) {
  const auto is_snapshot = [](const wire::Message& each) {
    return std::holds_alternative<wire::Snapshot>(each);
  };
  if (const auto* message = std::get_if<wire::Message>(&event)) return is_snapshot(*message);
  const auto* outcome = std::get_if<runner::Outcome>(&event);
  if (outcome == nullptr || !outcome->result) return outcome != nullptr;
  const auto* watched = std::get_if<runner::Watched>(&*outcome->result);
  return watched != nullptr && std::ranges::any_of(watched->messages, is_snapshot);
}

// The run directory, held against a second daemon, and its sockets.
class RunDir {
 public:
  ~RunDir() {
    for (const auto& socket : sockets_) disk_.remove(socket);
  }

  Result<> claim() {
    IBSHARE_CHECK(disk_.make_directories(path_));
    IBSHARE_TRY(lock, disk_.lock(path_ / "ibshared.lock"));
    lock_ = lock;
    if (lock_) return {};
    return fail({path_}, "another ibshared is running here",
                "stop it, or give each subnet its own IBSHARE_RUN_DIR");
  }

  Result<Acceptor> listen(asio::io_context& loop, std::string_view name) {
    IBSHARE_TRY(fd, wire::listen_at(sockets_.emplace_back(path_ / name)));
    return Acceptor(loop, {}, fd.release());
  }

 private:
  intent::Disk disk_;
  std::filesystem::path path_ = wire::run_dir();
  intent::Disk::Lock lock_;
  std::vector<std::filesystem::path> sockets_;
};

// Carries events to the core, and its effects to the sockets, the registry's thread and the MAD thread.
class Daemon {
 public:
  Daemon(const Config& config, intent::Disk& disk, intent::Registry& registry, intent::Receipt opened)
      : config_(config), disk_(disk), registry_(registry), core_(config, std::move(opened)) {}
  ~Daemon() { runner_.set_cancelled(true); }

  Result<> load_keys() {
    IBSHARE_TRY(keys, mad::read_keys(config_.key_files));
    asio::post(loop_, [this, news = reconcile::NewKeys{keys.cc_key, keys.cc_key_by_port}] { tell(news); });
    runner_.set_keys(std::move(keys));
    return {};
  }

  Result<> listen() {
    IBSHARE_CHECK(run_dir_.claim());
    board_.publish(current_status());
    IBSHARE_TRY(metrics, serve_metrics(config_.metrics, board_));
    metrics_ = metrics;
    IBSHARE_TRY(rules, AccessRules::of(config_));
    const Tell to_core = [this](reconcile::Event event) { tell(std::move(event)); };
    IBSHARE_TRY(control, run_dir_.listen(loop_, wire::control_socket_name));
    control_.emplace(std::move(control), rules, board_, intent::Store(disk_, config_.state_dir), to_core);
    if (config_.api.port != 0) {
      const auto ask = [this](reconcile::Request request) {
        asio::post(loop_, [this, request = std::move(request)]() mutable {
          if (api_->awaits(request.ticket)) tell(std::move(request));
        });
      };
      IBSHARE_CHECK(
          api_.emplace(board_, intent::Store(disk_, config_.state_dir), ask, log).start(config_.api));
    }
    if (!config_.plugin) return {};
    IBSHARE_TRY(feed, run_dir_.listen(loop_, wire::plugin_socket_name));
    plugin_.emplace(std::move(feed), rules, to_core);
    return {};
  }

  void run() {
    mask_signals(SIG_UNBLOCK, {SIGTERM, SIGINT, SIGHUP});
    await_signal();
    tick();
    sd_notify(0, "READY=1");
    while (!core_.stopped()) loop_.run_one();
    mask_signals(SIG_BLOCK, {SIGTERM, SIGINT, SIGHUP});
    meter_thread_.join();
    meter_.close(read_clocks().steady);
  }

 private:
  void tell(reconcile::Event event) {
    // The subnet manager adds each new port to these files.
    const mad::KeyFiles& files = config_.key_files;
    if (!(files.guid2mkey.empty() && files.guid2cckey.empty()) && brings_subnet(event)) reload_keys();
    const Now now = read_clocks();
    std::vector<reconcile::Effect> effects = core_.handle(std::move(event), now);
    Status status = current_status();
    if (std::exchange(sweeps_, status.collector.sweeps) != sweeps_) {
      step_took_ = read_clocks().steady - now.steady;
      meter(status);
    }
    status.collector.last_step_took = step_took_;
    status.sync_steps = runner_.progress();
    std::string summary =
        fmt::format("STATUS={}, generation {}", to_string(status.state), status.intent->generation.number);
    if (summary != summary_) sd_notify(0, (summary_ = std::move(summary)).c_str());
    // First, so that whoever gets a reply can see its change.
    board_.publish(std::move(status));
    for (reconcile::Effect& effect : effects)
      std::visit([this](auto& each) { this->carry_out(std::move(each)); }, effect);
  }

  [[nodiscard]] Status current_status() const {
    Status status = core_.status();
    status.usage = usage_;
    return status;
  }

  // While the disk holds it up, sweeps are left out: the next one makes up for them.
  void meter(const Status& status) {
    constexpr int longest_queue = 8;
    if (!status.report || unmetered_ >= longest_queue) return;
    ++unmetered_;
    asio::post(meter_thread_, [this, model = status.deployment, report = status.report, sent = status.sent,
                               now = status.now] {
      meter_.take(*model, *report, *sent, now);
      asio::post(loop_, [this, usage = meter_.usage()] {
        --unmetered_;
        for (const Error& warning : usage->warnings) {
          if (usage_warnings_.insert(warning.text()).second) log(Level::warning, warning.text());
        }
        usage_ = usage;
      });
    });
  }

  static void carry_out(const Log& line) { log(line.level, line.text); }
  void carry_out(const wire::Collect& collect) { plugin_->send(collect); }
  void carry_out(const std::shared_ptr<const wire::Tables>& tables) { plugin_->send(*tables); }
  void carry_out(const reconcile::DropPlugin& drop) {
    if (plugin_) plugin_->drop_plugin(drop.why);
  }
  void carry_out(reconcile::CancelJob /*cancel*/) { runner_.set_cancelled(true); }

  void carry_out(intent::Order order) {
    asio::post(registry_thread_, [this, order = std::move(order)] {
      asio::post(loop_, [this, receipt = registry_.run(order)]() mutable {
        // The next change must not start if its client has gone.
        tidy_clients(std::chrono::steady_clock::now());
        tell(std::move(receipt));
      });
    });
  }

  void carry_out(runner::Job job) {
    // Here and not on the MAD thread, where it could undo a cancel that was meant for this job.
    runner_.set_cancelled(false);
    asio::post(mad_thread_, [this, job = std::move(job)] {
      asio::post(loop_, [this, outcome = runner_.run(job)]() mutable { tell(std::move(outcome)); });
    });
  }

  void carry_out(const reconcile::Reply& reply) {
    if (std::holds_alternative<intent::Reload>(reply.request.change)) return void(sd_notify(0, "READY=1"));
    if (api_ && api_->answer(reply)) return;
    control_->answer(reply.request.ticket, api::respond(reply));
  }

  void tidy_clients(TimePoint now) {
    control_->tidy(now);
    if (!api_) return;
    for (const reconcile::Ticket ticket : api_->tidy(now)) tell(reconcile::Withdrawn{ticket});
  }

  void tick() {
    const TimePoint now = std::chrono::steady_clock::now();
    if (plugin_) plugin_->tidy(now);
    tidy_clients(now);
    tell(reconcile::Tick{});
    if (stop_deadline_ && now > *stop_deadline_) runner_.set_cancelled(true);
    if (watchdog_) sd_notify(0, "WATCHDOG=1");
    timer_.expires_after(std::min<Duration>(longest_sleep, config_.period / 4));
    timer_.async_wait([this](std::error_code) { tick(); });
  }

  void await_signal() {
    signals_.async_wait([this](std::error_code, int signal) {
      signal == SIGHUP ? reload() : stop();
      await_signal();
    });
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
    tell(reconcile::Request{.change = intent::Reload{}});
  }

  // A second signal ends the wait for the last sync.
  void stop() {
    sd_notify(0, "STOPPING=1");
    log(Level::info, "stopping");
    stop_deadline_ = read_clocks().steady + (stop_deadline_ ? Duration::zero() : stop_patience);
    tell(reconcile::Stop{});
  }

  const Config& config_;
  intent::Disk& disk_;
  intent::Registry& registry_;
  RunDir run_dir_;
  asio::io_context loop_;
  asio::steady_timer timer_{loop_};
  asio::signal_set signals_{loop_, SIGTERM, SIGINT, SIGHUP};
  LocalUplink uplink_{config_};
  runner::Runner runner_{config_, disk_, uplink_};
  reconcile::Core core_;
  usage::Meter meter_{config_, disk_};
  std::shared_ptr<const usage::Usage> usage_ = meter_.usage();
  api::Board board_;
  std::optional<ControlServer> control_;
  std::optional<PluginServer> plugin_;
  MetricsServer metrics_;
  std::optional<https::Server> api_;
  asio::thread_pool registry_thread_{1};
  asio::thread_pool meter_thread_{1};
  // libibumad's descriptor cannot join an event loop under ibsim, and a sync can take minutes.
  asio::thread_pool mad_thread_{1};

  const bool watchdog_ = sd_watchdog_enabled(0, nullptr) > 0;
  std::optional<TimePoint> stop_deadline_;
  std::string summary_;
  std::uint64_t sweeps_ = 0;
  int unmetered_ = 0;
  std::set<std::string> usage_warnings_;
  Duration step_took_{};
};

}  // namespace

Result<> run_daemon(const Config& config) {
  // Only the loop's thread takes the first three. The others would end the process for a closed log pipe or a
  // file size limit; the write fails instead.
  mask_signals(SIG_BLOCK, {SIGTERM, SIGINT, SIGHUP, SIGPIPE, SIGXFSZ});
  intent::Disk disk;
  intent::Registry registry(config, disk);
  IBSHARE_TRY(opened, registry.open());
  Daemon daemon(config, disk, registry, std::move(opened));
  IBSHARE_CHECK(daemon.load_keys());
  // None of these is the configuration's fault for certain, so systemd should try again.
  if (const auto listening = daemon.listen(); !listening) return refuse(listening.error());
  log(Level::info, fmt::format("ibshared {} is listening in {}", IBSHARE_VERSION, wire::run_dir().string()));
  daemon.run();
  return {};
}

}  // namespace ibshare::service
