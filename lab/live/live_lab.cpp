#include "lab/live/live_lab.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/signalfd.h>

#include <csignal>

#include "formats/text.hpp"

namespace ibshare::lab {
namespace {

using namespace std::chrono_literals;

// In an exchange of MADs the next is on its way, so simulation holds back a little, but never for long.
constexpr Duration mad_lull = 300us;
constexpr Duration longest_hold = 2ms;
constexpr Duration check_period = 50ms;
constexpr Duration exit_grace = 5s;

Result<Descriptor> catch_signals() {
  sigset_t caught;
  sigemptyset(&caught);
  for (const int number : {SIGTERM, SIGINT, SIGHUP, SIGCHLD, SIGPIPE}) sigaddset(&caught, number);
  sigprocmask(SIG_BLOCK, &caught, nullptr);
  Descriptor signals(signalfd(-1, &caught, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!signals) return system_failure("signalfd");
  return signals;
}

}  // namespace

Result<> run_live(const Scenario& scenario, const LiveOptions& options) {
  if (scenario.fabric.host_ports().empty()) {
    return fail({scenario.file}, "the topology has no host to run on", "add one");
  }
  if (!options.bare && !scenario.policy) {
    return fail({scenario.file}, "there is no policy to enforce", "add `policy`, or use --bare");
  }
  std::error_code failure;
  LiveOptions resolved = options;
  std::filesystem::create_directories(options.folder, failure);
  if (!failure) resolved.folder = std::filesystem::canonical(options.folder, failure);
  if (failure) return fail({options.folder.string()}, failure.message(), "choose another --dir");
  const Descriptor lock(open(resolved.folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    return fail({options.folder.string()}, "another lab is running here", "stop it, or choose another --dir");
  }
  IBSHARE_TRY(signals, catch_signals());
  LiveLab lab(scenario, resolved, std::move(signals));
  Result<> outcome = lab.bring_up().and_then([&] { return lab.serve(); });
  lab.shut_down();
  return outcome;
}

LiveLab::LiveLab(const Scenario& scenario, LiveOptions options, Descriptor signals)
    : scenario_(scenario),
      options_(std::move(options)),
      signals_(std::move(signals)),
      engine_(scenario.fabric, scenario.routes, scenario.hardware, scenario.seed),
      traffic_(scenario, engine_, options_.duty),
      agents_(engine_, scenario.firmware, scenario.faults, scenario.seed,
              [this](PortId port) { return traffic_.counters(port, Clock::now()); }),
      programs_(scenario, options_.folder, options_.plugin) {}

Result<> LiveLab::bring_up() {
  IBSHARE_CHECK(programs_.prepare());
  IBSHARE_CHECK(open_control());
  IBSHARE_CHECK(start(Program::ibsim));
  IBSHARE_TRY(door, SimSocket::bind(programs_.socket_name() + ":ctl"));
  relay_.emplace(std::move(door), programs_.socket_name(), programs_.ibsim_socket_name(), engine_, agents_);
  if (!options_.bare) {
    IBSHARE_CHECK(start(Program::opensm));
    IBSHARE_CHECK(start(Program::ibshared));
  }
  if (signalled_) return {};
  traffic_.begin(Clock::now());
  IBSHARE_CHECK(programs_.write_env());
  fmt::print(stderr, "The lab is up. In another shell: source {}\n", (options_.folder / "env").string());
  return {};
}

Result<> LiveLab::serve() {
  const TimePoint began = Clock::now();
  std::multiset<Duration> clears(scenario_.faults.clears.begin(), scenario_.faults.clears.end());
  while (!signalled_) {
    turn(clears.empty() ? TimePoint::max() : began + *clears.begin());
    if (programs_[Program::ibsim].id() == 0) return fail(programs_.obituary(Program::ibsim));
    if (!clears.empty() && Clock::now() >= began + *clears.begin()) {
      clears.erase(clears.begin());
      agents_.clear_counters();
    }
    obey_commands();
  }
  return {};
}

void LiveLab::shut_down() {
  // Without ibsim the others would only wait for it.
  if (!programs_[Program::ibsim].running()) return;
  stop(Program::ibshared);
  stop(Program::opensm);
}

void LiveLab::turn(TimePoint deadline) {
  const auto slice_due = [&] {
    return std::max(traffic_.next_work(), std::min(last_mad_ + mad_lull, last_slice_ + longest_hold));
  };
  polls_ = {{signals_.get(), POLLIN}, {control_.get(), POLLIN}};
  if (relay_) deadline = std::min(deadline, relay_->prepare(polls_));
  const TimePoint before = Clock::now();
  const Duration wait = std::clamp(std::min(deadline, slice_due()), before, before + 900ms) - before;
  const timespec timeout{0, wait.count()};
  ppoll(polls_.data(), polls_.size(), &timeout, nullptr);

  signalfd_siginfo caught{};
  while (polls_[0].revents != 0 && read(signals_.get(), &caught, sizeof caught) > 0) {
    signalled_ |= caught.ssi_signo != SIGCHLD && caught.ssi_signo != SIGPIPE;
    for (const Program program : {Program::ibsim, Program::opensm, Program::ibshared})
      programs_[program].running();
  }
  if (polls_[1].revents != 0) {
    std::array<char, 4096> bytes{};
    typed_.append(bytes.data(), std::max<ssize_t>(read(control_.get(), bytes.data(), bytes.size()), 0));
  }
  if (relay_ && relay_->serve(polls_, Clock::now())) last_mad_ = Clock::now();
  if (const TimePoint now = Clock::now(); now >= slice_due()) {
    traffic_.work(now);
    last_slice_ = now;
  }
}

Result<> LiveLab::await(Program needed, const std::function<bool()>& condition) {
  while (!signalled_ && !condition()) {
    for (const Program program : {Program::ibsim, needed}) {
      if (!programs_[program].running()) return fail(programs_.obituary(program));
    }
    for (const TimePoint check = Clock::now() + check_period; !signalled_ && Clock::now() < check;)
      turn(check);
  }
  return {};
}

// Returns once the program is doing its job.
Result<> LiveLab::start(Program program) {
  if (signalled_) return {};
  IBSHARE_CHECK(programs_.start(program));
  if (program == Program::ibsim) {
    return await(program, [&] { return SimSocket::exists(programs_.ibsim_socket_name() + ":ctl"); });
  }
  if (program == Program::opensm) return await(program, [&] { return programs_.manager_ready(); });
  return programs_[Program::opensm].running() ? adopt_sls() : Result<>{};
}

// The daemon may be one that someone else started, so its silence has a limit too.
Result<> LiveLab::adopt_sls() {
  const bool ours = programs_[Program::ibshared].running();
  const TimePoint limit = Clock::now() + 60s + 10ms * scenario_.fabric.ports().size();
  std::optional<DaemonStatus> status;
  const auto settled = [&] { return status && status->state != "waiting" && status->state != "syncing"; };
  IBSHARE_CHECK(await(ours ? Program::ibshared : Program::ibsim, [&] {
    status = programs_.poll_status();
    return settled() || Clock::now() > limit;
  }));
  if (signalled_) return {};
  if (!settled())
    return fail({}, "ibshared has not programmed the fabric", "see the logs in " + options_.folder.string());
  LiveTraffic::PairSls paths;
  for (const FlowGroup& group : scenario_.flows) {
    for (const HostPair& pair : group.path_sl ? group.pairs : std::vector<HostPair>()) {
      std::optional<Result<Sl>> sl;
      IBSHARE_CHECK(await(Program::ibsim,
                          [&] { return (sl = programs_.poll_path_sl(pair.from, pair.to)).has_value(); }));
      if (signalled_) return {};
      if (!*sl) return fail(sl->error());
      paths[{pair.from, pair.to}] = **sl;
    }
  }
  traffic_.set_sls(status->sls, std::move(paths));
  return {};
}

void LiveLab::stop(Program program) {
  Process& process = programs_[program];
  process.terminate();
  for (const TimePoint limit = Clock::now() + exit_grace; process.id() != 0 && Clock::now() < limit;)
    turn(limit);
  process.kill();
}

}  // namespace ibshare::lab
