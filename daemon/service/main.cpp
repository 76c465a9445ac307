#include <fmt/core.h>
#include <malloc.h>

#include <CLI/CLI.hpp>

#include "service/access.hpp"
#include "service/daemon.hpp"
#include "service/log.hpp"

namespace ibshare::service {
namespace {

constexpr int usage_exit_code = 2;

struct Flags {
  std::string policy;
  std::string state_dir = Config().state_dir;
  std::string config;
  std::string cc;
  bool no_plugin = false;
  bool observe = false;
};

void declare_flags(CLI::App& app, Flags& flags) {
  app.set_version_flag("--version", "ibshared " IBSHARE_VERSION);
  app.add_option("--policy", flags.policy, "The tenants and their shares")->required()->type_name("FILE");
  app.add_option("--state-dir", flags.state_dir, "Where generations and the ports' original tables are kept")
      ->type_name("DIR")
      ->capture_default_str();
  app.add_option("--config", flags.config, "The daemon's settings; flags override it")->type_name("FILE");
  app.add_option("--cc", flags.cc, "Use congestion control where devices offer it, or send no CC MAD at all")
      ->check(CLI::IsMember({"auto", "off"}).description(""))
      ->type_name("auto|off");
  app.add_flag("--no-plugin", flags.no_plugin,
               "Discover the subnet and read counters without OpenSM's plugin");
  app.add_flag("--observe", flags.observe, "Measure and report, without a single Set");
  app.footer(
      "The sockets are in $IBSHARE_RUN_DIR (default /run/ibshare). SIGHUP reads the policy file again.");
}

Result<> run_with(const Flags& flags) {
  Config config{.policy_file = flags.policy, .state_dir = flags.state_dir};
  if (!flags.config.empty()) {
    IBSHARE_TRY(root,
                formats::parse_file(formats::parse_optional_yaml, flags.config, formats::max_yaml_bytes));
    if (root) IBSHARE_CHECK(read_config(*root, config));
  }
  config.query_group_error = query_group_error(config);
  if (!flags.cc.empty()) config.cc = flags.cc == "auto";
  if (flags.no_plugin) config.plugin = false;
  if (flags.observe) config.observe = true;
  start_logging(config.log_level);
  return run_daemon(config);
}

}  // namespace
}  // namespace ibshare::service

int main(int argc, char** argv) {
  using namespace ibshare::service;
  // glibc would raise this threshold as snapshots come and go, and then keep their memory for good.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  CLI::App app("Shares InfiniBand links among tenants by weight and guarantee", "ibshared");
  Flags flags;
  declare_flags(app, flags);
  try {
    app.parse(argc, argv);
    const ibshare::Result<> outcome = run_with(flags);
    if (outcome) return 0;
    fmt::print(stderr, "{}\n", outcome.error().text());
    return ibshare::raw(outcome.error().kind);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    fmt::print(stderr, "{}; see 'ibshared --help'\n", error.what());
    return usage_exit_code;
  } catch (const std::exception& error) {
    fmt::print(stderr, "ibshared: {}\n", error.what());
    return 1;
  }
}
