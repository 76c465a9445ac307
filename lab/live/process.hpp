#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "lab/live/descriptor.hpp"

namespace ibshare::lab {

struct Launch {
  std::vector<std::string> arguments;
  std::map<std::string, std::string> environment;  // on top of ours
  std::filesystem::path directory;
  std::filesystem::path log;  // appended to by standard output and error
  int input = -1;             // else /dev/null
};

// A child process. It dies with this object, and with our own process however that ends.
class Process {
 public:
  Process() = default;
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  // It must not be running.
  Result<> start(const Launch& launch);
  // Reaps it if it has ended.
  bool running();
  // Asks it to end, even if it has been stopped.
  void terminate() const;
  void kill();
  [[nodiscard]] pid_t id() const { return id_; }

 private:
  void forget();

  pid_t id_ = 0;
  std::filesystem::path directory_;
};

// Looks beside this program, then along PATH, then in the sbin folders.
Result<std::filesystem::path> find_program(const std::string& name, const std::string& remedy);
// The folder of this program.
std::filesystem::path own_folder();

}  // namespace ibshare::lab
