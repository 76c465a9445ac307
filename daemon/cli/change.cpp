#include "cli/change.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "cli/activity.hpp"
#include "formats/text.hpp"
#include "formats/values.hpp"

namespace ibshare::cli {
namespace {

bool nothing_will_be_written(const Json& progress) {
  const auto blocks = [](const Json& finding) { return finding.at("blocks_writes").get<bool>(); };
  return progress.at("state") == "standby" || std::ranges::any_of(progress.at("findings"), blocks);
}

// Ports that fail are tried every period, which is no progress: only new records count.
class Headway {
 public:
  bool made(const Json& progress) {
    const std::size_t done = progress.at("done");
    const std::size_t unconfirmed = progress.at("ports_unconfirmed");
    const bool better = done > most_done_ || (unconfirmed > 0 && unconfirmed < fewest_unconfirmed_);
    // A sync has several stages, and each counts from zero.
    most_done_ = unconfirmed == 0 ? done : std::max(most_done_, done);
    if (unconfirmed > 0) fewest_unconfirmed_ = std::min(fewest_unconfirmed_, unconfirmed);
    return better;
  }

 private:
  std::size_t most_done_ = 0;
  std::size_t fewest_unconfirmed_ = SIZE_MAX;
};

// `change` names it: its revision, and its tenant if it is not of the policy.
Reply await_ports(Json change, Duration patience) {
  using namespace std::chrono_literals;
  const TimePoint start = std::chrono::steady_clock::now();
  TimePoint moved = start;
  Headway headway;
  Activity activity("Writing");
  while (true) {
    Reply progress = ask("progress", change);
    if (!progress) return progress;
    const TimePoint now = std::chrono::steady_clock::now();
    if (headway.made(*progress)) moved = now;
    if (progress->at("confirmed") || !(*progress)["superseded_by"].is_null()) return progress;
    if (nothing_will_be_written(*progress) || now - moved > patience) {
      change["ports"] = true;
      return ask("progress", change);
    }
    activity.say(fmt::format("Writing: {} of {}", progress->at("done").dump(), progress->at("total").dump()));
    // The wait adds at most a fiftieth to the time taken.
    std::this_thread::sleep_for(std::clamp<Duration>((now - start) / 50, 2ms, 100ms));
  }
}

void print_unconfirmed(const Json& progress) {
  constexpr std::size_t listed = 20;
  const std::size_t count = progress.at("ports_unconfirmed");
  fmt::print(stderr, "The change is stored, but {}; the state is {}.\n",
             count > 0 ? counted(count, "port has", "ports have") + " not confirmed it"
                       : "it has not reached the ports",
             progress.at("state").get<std::string>());
  const Json& ports = progress.at("unconfirmed");
  for (std::size_t i = 0; i < std::min(listed, ports.size()); ++i) {
    fmt::print(stderr, "  {}: {}\n", ports[i].at("name").get<std::string>(),
               ports[i].at("why").get<std::string>());
  }
  if (count > listed) fmt::print(stderr, "  and {} more\n", count - listed);
  fmt::print(stderr, "{}", findings_text(progress.at("findings")));
}

}  // namespace

Result<> add_condition(const Arguments& arguments, Json& fields) {
  if (!arguments.has(condition_option.name)) return {};
  const auto parse = [](std::string_view text) { return formats::parse_integer(text, 0, INT64_MAX); };
  IBSHARE_TRY(revision, arguments.as(condition_option.name, parse));
  fields["if_revision"] = revision;
  return {};
}

Result<Exit> make_change(const Arguments& arguments, const std::string& command, Json fields, bool wait,
                         const std::function<void(const Json&)>& print) {
  IBSHARE_TRY(patience, arguments.as("--timeout", formats::parse_duration, "15s"));
  Reply reply = while_saying("Planning", [&] { return ask(command, std::move(fields)); });
  if (!reply) return reply.error();
  if (!arguments.json()) {
    for (const std::string warning : reply->value("warnings", Json::array())) warn({{}, warning, ""});
    print(*reply);
    std::fflush(stdout);
  }
  bool confirmed = true;
  if (wait) {
    Json change;
    for (const char* key : {"revision", "tenant"}) {
      if (reply->contains(key)) change[key] = reply->at(key);
    }
    Reply progress = await_ports(change, patience);
    if (!progress) return progress.error();
    confirmed = progress->at("confirmed");
    for (const char* key : {"confirmed", "state", "ports_unconfirmed", "unconfirmed", "superseded_by"})
      (*reply)[key] = (*progress)[key];
    if (const Json& successor = (*progress)["superseded_by"]; !successor.is_null()) {
      fmt::print(stderr, "Revision {} was superseded by revision {} before every port had confirmed it.\n",
                 change["revision"].dump(), successor.dump());
    } else if (!confirmed) {
      print_unconfirmed(*progress);
    }
    if (confirmed && !arguments.json()) fmt::print("Every port has confirmed.\n");
  }
  if (arguments.json()) print_json(*reply);
  return confirmed ? Exit::fine : Exit::no;
}

}  // namespace ibshare::cli
