#pragma once

#include "lab/live/process.hpp"
#include "lab/runner/scenario.hpp"

namespace ibshare::lab {

enum class Program : std::uint8_t { ibsim, opensm, ibshared };
std::string to_string(Program program);

// What `ibshare status` said.
struct DaemonStatus {
  std::string state;
  std::map<std::string, Sl> sls;
};

// The real programs of a live lab. All their files are in one folder.
class Programs {
 public:
  Programs(const Scenario& scenario, std::filesystem::path folder, bool plugin);
  // Kills what still runs, and removes the files that say that a lab is up.
  ~Programs();

  // Writes the topology, OpenSM's options and the policy.
  Result<> prepare();
  Result<> start(Program program);
  Process& operator[](Program program) { return processes_[raw(program)]; }
  // Why it has ended, as far as its log tells.
  [[nodiscard]] Error obituary(Program program) const;

  // A line for ibsim's console.
  void tell_ibsim(const std::string& line) const;
  // OpenSM has brought the subnet up, or stands by for another.
  [[nodiscard]] bool manager_ready() const;
  // Runs `ibshare status` in the background, and gives its answer on a later call.
  std::optional<DaemonStatus> poll_status();
  // Likewise `saquery`, for the SL of a path record. Ask for the same path until there is an answer.
  std::optional<Result<Sl>> poll_path_sl(PortId from, PortId to);
  [[nodiscard]] Result<> write_env() const;

  [[nodiscard]] const std::string& socket_name() const { return socket_name_; }
  [[nodiscard]] std::string ibsim_socket_name() const { return socket_name_ + "-ibsim"; }

 private:
  [[nodiscard]] std::map<std::string, std::string> client_environment() const;
  [[nodiscard]] std::string opensm_options() const;
  [[nodiscard]] Result<std::vector<std::string>> command_line(Program program) const;
  [[nodiscard]] Result<> write_daemon_config() const;
  void remove_signs_of_life() const;

  const Scenario& scenario_;
  std::filesystem::path folder_;
  bool plugin_;
  std::string socket_name_;
  NodeId manager_host_{};
  Descriptor console_;
  std::array<Process, 3> processes_;
  Process status_;
  Process saquery_;
  bool saquery_asked_ = false;
};

}  // namespace ibshare::lab
