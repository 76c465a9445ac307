#include "lab/live/programs.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include <cstring>
#include <random>

#include "formats/text.hpp"
#include "formats/topology_file.hpp"
#include "lab/live/messages.hpp"
#include "lab/live/relay.hpp"

namespace ibshare::lab {
namespace {

namespace fs = std::filesystem;

constexpr std::array all_programs{Program::ibshared, Program::opensm, Program::ibsim};

// ibsim attaches a client to a host's port 1. The host named "sm" if there is one, else one without flows.
NodeId choose_manager_host(const Scenario& scenario) {
  const Fabric& fabric = scenario.fabric;
  ByPort<bool> busy(fabric.ports().size());
  for (const FlowGroup& group : scenario.flows) {
    for (const HostPair& pair : group.pairs) busy[pair.from] = busy[pair.to] = true;
  }
  const auto unfitness = [&](PortId port) {
    return std::tuple(fabric[port].number != 1, fabric.node_of(port).host_name() != "sm", bool{busy[port]});
  };
  const std::vector<PortId> hosts = fabric.host_ports();
  return hosts.empty() ? NodeId{} : fabric[std::ranges::min(hosts, {}, unfitness)].node;
}

// Left bare where that is safe, so that programs other than shells can read the file.
std::string shell_quoted(std::string_view text) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::strchr("/._-", c) != nullptr;
  };
  if (std::ranges::all_of(text, plain)) return std::string(text);
  std::string out = "'";
  for (const char c : text) out += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return out + "'";
}

std::string library_path() {
  const fs::path prefix = own_folder().parent_path();
  const char* inherited = std::getenv("LD_LIBRARY_PATH");
  return (prefix / "lib").string() + ":" + (prefix / IBSHARE_INSTALLED_LIBDIR).string() +
         (inherited == nullptr || *inherited == 0 ? "" : std::string(":") + inherited);
}

std::string log_text(const fs::path& path) {
  return formats::read_file(path, 64 * formats::mebibyte).value_or("");
}

}  // namespace

std::string to_string(Program program) { return std::array{"ibsim", "opensm", "ibshared"}[raw(program)]; }

Programs::Programs(const Scenario& scenario, fs::path folder, bool plugin)
    : scenario_(scenario),
      folder_(std::move(folder)),
      plugin_(plugin),
      socket_name_(fmt::format("ibshare-lab-{}-{:08x}", getpid(), std::random_device()())),
      manager_host_(choose_manager_host(scenario)) {}

Programs::~Programs() {
  for (const Program program : all_programs) (*this)[program].kill();
  status_.kill();
  remove_signs_of_life();
}

void Programs::remove_signs_of_life() const {
  std::error_code ignored;
  for (const Program program : all_programs) fs::remove(folder_ / (to_string(program) + ".pid"), ignored);
  for (const char* name : {"env", "control", "status.json"}) fs::remove(folder_ / name, ignored);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_ / "run", ignored)) {
    if (entry.is_socket(ignored)) fs::remove(entry, ignored);
  }
}

Result<> Programs::prepare() {
  remove_signs_of_life();
  for (const char* name : {"run", "state", "opensm"}) {
    std::error_code failure;
    fs::create_directories(folder_ / name, failure);
    if (failure) return fail({(folder_ / name).string()}, failure.message(), "choose another --dir");
  }
  using formats::write_file_atomically;
  IBSHARE_CHECK(write_file_atomically(folder_ / "ibsim.topo", formats::format_topology(scenario_.fabric)));
  IBSHARE_CHECK(write_file_atomically(folder_ / "opensm.conf", opensm_options(), 0600));
  if (scenario_.policy) IBSHARE_CHECK(write_file_atomically(folder_ / "policy.yaml", scenario_.policy_text));
  return write_daemon_config();
}

// The daemon is told the fabric's keys, as its operator would tell it.
Result<> Programs::write_daemon_config() const {
  std::string keys;
  for (const auto& [name, key] :
       {std::pair("m_key", scenario_.firmware.m_key), {"cc_key", scenario_.firmware.cc_key}}) {
    if (key == 0) continue;
    IBSHARE_CHECK(formats::write_file_atomically(folder_ / name, fmt::format("{:#x}\n", key), 0600));
    keys += fmt::format("  {}_file: {:?}\n", name, (folder_ / name).string());
  }
  return formats::write_file_atomically(folder_ / "ibshared.yaml",
                                        fmt::format("rate_limiters: {}\n{}", scenario_.hardware.rate_limiters,
                                                    keys.empty() ? "" : "keys:\n" + keys));
}

// Paths are relative to the folder, because OpenSM cannot read one with a space or a '#'.
std::string Programs::opensm_options() const {
  std::string text =
      "qos TRUE\n"
      "log_file opensm/opensm.log\n"
      "accum_log_file FALSE\n"
      "force_log_flush TRUE\n"
      "dump_files_dir opensm\n"
      "partition_config_file opensm/partitions.conf\n"
      "qos_policy_file opensm/qos-policy.conf\n"
      "prefix_routes_file opensm/prefix-routes.conf\n"
      "per_module_logging_file opensm/per-module-logging.conf\n"
      "max_wire_smps 32\n"
      "max_wire_smps2 32\n";
  if (plugin_) text += "event_plugin_name ibshare_osm\n";
  if (scenario_.firmware.m_key != 0) text += fmt::format("m_key {:#x}\n", scenario_.firmware.m_key);
  return text;
}

std::map<std::string, std::string> Programs::client_environment() const {
  return {{"IBSIM_SOCKNAME", socket_name_},
          {"SIM_HOST", ibsim_node_name(scenario_.fabric[manager_host_])},
          {"IBSHARE_RUN_DIR", folder_ / "run"},
          // Or commands meant for the lab would go to a real fabric.
          {"IBSHARE_SERVER", ""},
          {"OSM_CACHE_DIR", folder_ / "opensm"},
          {"OSM_TMP_DIR", folder_ / "opensm"}};
}

Result<std::vector<std::string>> Programs::command_line(Program program) const {
  const Fabric& fabric = scenario_.fabric;
  if (program == Program::ibsim) {
    IBSHARE_TRY(ibsim, find_program("ibsim", "install ibsim-utils"));
    const auto room = [](std::size_t count) { return std::to_string(count + 64); };
    return std::vector<std::string>{ibsim,       "-s",
                                    "-N",        room(fabric.nodes().size()),
                                    "-S",        room(fabric.switches().size()),
                                    "-P",        room(fabric.ports().size()),
                                    "-L",        std::to_string(raw(last_unicast_lid) + 1),
                                    "ibsim.topo"};
  }
  IBSHARE_TRY(wrapper, find_program("ibsim-run", "install ibsim-utils"));
  if (program == Program::opensm) {
    IBSHARE_TRY(opensm, find_program("opensm", "install opensm"));
    return std::vector<std::string>{wrapper, opensm, "-F", "opensm.conf"};
  }
  if (!scenario_.policy)
    return fail({scenario_.file}, "there is no policy for ibshared", "add `policy`, or use --bare");
  IBSHARE_CHECK(find_program("ibshare", "build it with scripts/build"));
  IBSHARE_TRY(daemon, find_program("ibshared", "build it with scripts/build"));
  std::vector<std::string> words{wrapper,       daemon,
                                 "--policy",    folder_ / "policy.yaml",
                                 "--state-dir", folder_ / "state",
                                 "--config",    folder_ / "ibshared.yaml"};
  if (!plugin_) words.emplace_back("--no-plugin");
  return words;
}

Result<> Programs::start(Program program) {
  const std::string name = to_string(program);
  Process& process = (*this)[program];
  if (process.running()) return fail({}, name + " is already running", "stop it first");
  IBSHARE_TRY(arguments, command_line(program));
  Launch launch{arguments, client_environment(), folder_, folder_ / (name + ".log")};
  Descriptor keyboard;
  if (program == Program::ibsim) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
      return system_failure("socketpair");
    console_ = Descriptor(ends[0]);
    keyboard = Descriptor(launch.input = ends[1]);
    launch.environment["IBSIM_SOCKNAME"] = ibsim_socket_name();
  } else if (program == Program::opensm) {
    launch.environment["LD_LIBRARY_PATH"] = library_path();
    std::error_code ignored;
    fs::rename(folder_ / "opensm/opensm.log", folder_ / "opensm/opensm.log.1", ignored);
  }
  IBSHARE_CHECK(process.start(launch));
  return formats::write_file_atomically(folder_ / (name + ".pid"), fmt::format("{}\n", process.id()));
}

Error Programs::obituary(Program program) const {
  const fs::path log = folder_ / (to_string(program) + ".log");
  const std::string text = log_text(log);
  const std::vector<std::string_view> lines = formats::split(text, "\n");
  return {{},
          to_string(program) + " has ended" + (lines.empty() ? "" : ": " + printable(lines.back())),
          "see " + log.string()};
}

void Programs::tell_ibsim(const std::string& line) const {
  const std::string typed = line + '\n';
  send(console_.get(), typed.data(), typed.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

bool Programs::manager_ready() const {
  const std::string log = log_text(folder_ / "opensm/opensm.log");
  return log.find("SUBNET UP") != std::string::npos || log.find("Entering STANDBY") != std::string::npos;
}

std::optional<DaemonStatus> Programs::poll_status() {
  if (status_.running()) return std::nullopt;
  const fs::path output = folder_ / "status.json";
  std::optional<DaemonStatus> status = parse_status(log_text(output));
  std::error_code ignored;
  fs::remove(output, ignored);
  if (const auto ibshare = find_program("ibshare", {}); ibshare && !status) {
    std::ignore = status_.start({{*ibshare, "status", "--json"}, client_environment(), folder_, output});
  }
  return status;
}

std::optional<Result<Sl>> Programs::poll_path_sl(PortId from, PortId to) {
  if (saquery_.running()) return std::nullopt;
  const Fabric& fabric = scenario_.fabric;
  const fs::path output = folder_ / "saquery.txt";
  if (std::exchange(saquery_asked_, false)) {
    const std::string text = log_text(output);
    formats::Scanner record(text);
    const bool found = record.skip_past("\tsl.");
    while (record.take(".")) continue;
    if (const auto sl = record.number(16); found && sl && *sl < sl_count) return static_cast<Sl>(*sl);
    return Result<Sl>(
        fail({}, fmt::format("there is no path record from {} to {}", fabric.name(from), fabric.name(to)),
             "see " + output.string()));
  }
  std::error_code ignored;
  fs::remove(output, ignored);
  const auto start = [&]() -> Result<> {
    IBSHARE_TRY(wrapper, find_program("ibsim-run", "install ibsim-utils"));
    IBSHARE_TRY(saquery, find_program("saquery", "install infiniband-diags"));
    const auto lid = [&](PortId port) { return std::to_string(raw(fabric[port].lid)); };
    return saquery_.start({{wrapper, saquery, "PR", "--slid", lid(from), "--dlid", lid(to)},
                           client_environment(),
                           folder_,
                           output});
  };
  if (const auto started = start(); !started) return Result<Sl>(fail(started.error()));
  saquery_asked_ = true;
  return std::nullopt;
}

Result<> Programs::write_env() const {
  std::string text;
  for (const auto& [name, value] : client_environment()) {
    text += fmt::format("export {}={}\n", name, shell_quoted(value));
  }
  return formats::write_file_atomically(folder_ / "env", text);
}

}  // namespace ibshare::lab
