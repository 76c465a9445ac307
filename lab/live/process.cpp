#include "lab/live/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>

#include "formats/text.hpp"

namespace ibshare::lab {
namespace {

// posix_spawn cannot ask for a signal at the parent's death. We have one thread, so this may allocate.
[[noreturn]] void become(const Launch& launch, pid_t parent, int log) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  setpgid(0, 0);  // Ctrl-C reaches only us, and we stop the children in order
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  dup2(launch.input >= 0 ? launch.input : open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(log, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);
  // With the first, ibsim-run loses its library; the second would send its clients to another host.
  unsetenv("LD_PRELOAD");
  unsetenv("IBSIM_SERVER_NAME");
  for (const auto& [name, value] : launch.environment) setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> arguments;
  arguments.reserve(launch.arguments.size() + 1);
  for (const std::string& argument : launch.arguments)
    arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);
  if (chdir(launch.directory.c_str()) == 0) execv(arguments[0], arguments.data());
  perror(arguments[0]);
  _exit(127);
}

}  // namespace

Process::~Process() { kill(); }

Result<> Process::start(const Launch& launch) {
  const Descriptor log(open(launch.log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644));
  if (!log) return system_failure("cannot write " + launch.log.string());
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) return system_failure("cannot start " + launch.arguments[0]);
  if (child == 0) become(launch, parent, log.get());
  id_ = child;
  directory_ = launch.directory;
  return {};
}

bool Process::running() {
  if (id_ != 0 && waitpid(id_, nullptr, WNOHANG) != 0) forget();
  return id_ != 0;
}

void Process::terminate() const {
  if (id_ == 0) return;
  ::kill(id_, SIGTERM);
  ::kill(id_, SIGCONT);
}

void Process::kill() {
  if (id_ == 0) return;
  ::kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
  forget();
}

// libumad2sim keeps its stand-in for sysfs in the working directory, and a killed client leaves it there.
void Process::forget() {
  std::error_code ignored;
  std::filesystem::remove_all(directory_ / ("sys-" + std::to_string(std::exchange(id_, 0))), ignored);
}

std::filesystem::path own_folder() { return std::filesystem::read_symlink("/proc/self/exe").parent_path(); }

Result<std::filesystem::path> find_program(const std::string& name, const std::string& remedy) {
  const char* path = std::getenv("PATH");
  const std::string elsewhere = std::string(path == nullptr ? "" : path) + ":/usr/local/sbin:/usr/sbin:/sbin";
  std::vector<std::filesystem::path> folders{own_folder(), own_folder().parent_path() / "sbin"};
  for (const std::string_view folder : formats::split(elsewhere, ":")) folders.emplace_back(folder);
  for (const std::filesystem::path& folder : folders) {
    if (access((folder / name).c_str(), X_OK) == 0) return std::filesystem::absolute(folder / name);
  }
  return fail({}, "cannot find the program " + name, remedy);
}

}  // namespace ibshare::lab
