#include <fmt/core.h>

#include <array>

#include "cli/client.hpp"
#include "formats/moment.hpp"

namespace ibshare::cli {
namespace {

std::string volume_text(double bytes) {
  constexpr std::array units{"B", "kB", "MB", "GB", "TB", "PB", "EB"};
  std::size_t unit = 0;
  for (; bytes >= 1000; ++unit) bytes /= 1000;
  return fmt::format("{:.{}f} {}", bytes, unit == 0 ? 0 : 2, units.at(unit));
}

void print_usage(const Json& usage) {
  for (const std::string warning : usage.at("warnings")) warn({{}, warning, ""});
  if (usage.at("since").is_null()) return fmt::print("No counter has been read yet.\n");
  fmt::print("From {} to {}\n\n", local_time(usage.at("since")), local_time(usage.at("until")));
  Table table({"TENANT", ">SENT", ">ESTIMATED", ">BELOW GUARANTEE", ""});
  for (const Json& tenant : usage.at("tenants")) {
    const double estimated = tenant.at("estimated_bytes");
    const double below = tenant.at("below_guarantee_s");
    table.add({Cell(tenant.at("name"), Tone::strong), volume_text(tenant.at("bytes")),
               estimated > 0 ? volume_text(estimated) : "-",
               below > 0 ? Cell(fmt::format("{:.1f} s", below), Tone::bad) : Cell("-"),
               Cell(tenant.at("removed") ? "removed" : "", Tone::faint)});
  }
  table.add({"(unattributed)", volume_text(usage.at("unattributed_bytes"))});
  if (usage.at("forgotten_bytes") > 0)
    table.add({"(removed long ago)", volume_text(usage.at("forgotten_bytes"))});
  fmt::print("{}", table.text());
  if (const Json& ports = usage.at("unreliable_ports"); ports > 0)
    warn({{},
          counted(ports, "host port has", "host ports have") +
              " a stuck or silent counter, so bytes may be missing",
          "see 'ibshare diagnose'"});
}

Result<Exit> run_usage(const Arguments& arguments) {
  // Here, so that a date is in the user's time zone and not the daemon's.
  const double now = seconds(std::chrono::system_clock::now().time_since_epoch());
  IBSHARE_TRY(since,
              arguments.as(
                  "--since", [&](std::string_view text) { return formats::parse_moment(text, now); }, "0"));
  return ask_and_print(arguments, "usage", {{"since", since < 1e9 ? "0" : fmt::format("{:.3f}", since)}},
                       print_usage);
}

}  // namespace

const Command usage_command{
    "usage",
    "Show the bytes that each tenant has sent, and its time below its guarantee",
    {{"--since", "TIME", "A date, a date and time, or how long ago, like 24h or 30d"}, json_option},
    run_usage,
    "ibshare usage --since 2026-03-01 --json"};

}  // namespace ibshare::cli
