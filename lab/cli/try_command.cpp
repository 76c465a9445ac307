#include "lab/cli/try_command.hpp"

#include <fmt/format.h>

#include "cli/activity.hpp"
#include "cli/offline_ports.hpp"
#include "cli/plan_summary.hpp"
#include "fabric/inventory.hpp"
#include "formats/text.hpp"
#include "routing/route_tables.hpp"

namespace ibshare::lab {
namespace {

using cli::counted;

// About what the engine does on a fabric that outgrows the processor's cache. It is a constant, and not
// timed, so that the same command gives the same figures everywhere.
double hops_a_second(const Hardware& hardware) { return hardware.adaptive_routing ? 2e6 : 5e6; }

cli::Options try_options() {
  cli::Options options =
      cli::Options{{"--policy", "FILE", "The policy to try", true}} + cli::planning_options(true) +
      cli::Options{
          {"--pattern", "ring|all-to-all|incast", "Only this traffic"},
          {"--sl0", "", "Jobs send on SL 0, not on their tenant's"},
          {"--seed", "N", "Draws other traffic (default 1)"},
          {"--seconds", "N", "About how long to take; longer simulates more of a large fabric (default 30)"},
          {"--svg", "FILE", "Draw the figures into this file"},
          cli::json_option};
  std::erase_if(options, [](const cli::Option& option) { return option.name == "--entries"; });
  return options;
}

Result<std::vector<Pattern>> parse_patterns(std::string_view word) {
  std::vector<Pattern> chosen;
  for (const Pattern pattern : patterns) {
    if (word.empty() || word == to_string(pattern)) chosen.push_back(pattern);
  }
  if (!chosen.empty()) return chosen;
  return fail({}, "there is no pattern " + formats::quote(word), "write ring, all-to-all or incast");
}

// Mere shortest paths can deadlock an irregular fabric.
Routes up_down_routes(const Fabric& fabric) {
  routing::RouteGraph graph(fabric);
  return routing::complete_tables(graph, {});
}

// The lab's devices have less variety than a plan allows for.
void warn_of_unlike_ports(const Subnet& subnet, const std::string& file) {
  for (const PortId port : subnet.fabric.ports().ids()) {
    const PortCapabilities& offer = subnet.offer(port);
    if (!carries_tenants(subnet.fabric, port) || !offer.has_lanes()) continue;
    if (offer.lanes <= max_lanes && offer.low_entries == arbiter_entries) continue;
    return cli::warn(
        {{file},
         fmt::format("{} has {} lanes and {} table entries, for one, and the lab's ports have at "
                     "most {} lanes and always {} entries",
                     subnet.fabric.name(port), offer.lanes, offer.low_entries, max_lanes, arbiter_entries),
         "see 'ibshare check' for what its own table achieves"});
  }
}

void print_trial(const policy::Policy& policy, const Trial& trial) {
  fmt::print("\n{}\n", cli::paint(trial_title(trial), cli::Tone::strong));
  if (trial.tenants.empty()) return;
  cli::Table table({"TENANT", ">SENDERS", ">ASKED", ">MANAGED", ">UNMANAGED"});
  const auto add = [&](const std::string& name, const Trial::Rates& rates) {
    const auto cell = [&](Gbps rate) {
      return cli::Cell(fmt::format("{:.1f}", rate),
                       rate < 0.9 * rates.asked ? cli::Tone::caution : cli::Tone::plain);
    };
    table.add(
        {name, std::to_string(rates.senders), cell(rates.asked), cell(rates.managed), cell(rates.unmanaged)});
  };
  for (const TenantId id : cli::tenants_to_show(policy)) {
    const auto rates = std::ranges::lower_bound(trial.tenants, id, {}, &Trial::Rates::tenant);
    if (rates != trial.tenants.end() && rates->tenant == id) add(policy.tenants[id].name, *rates);
  }
  if (trial.tenants.size() > 1) {
    add("all tenants", trial.total());
    table.add({"to the wrong one", "", "", cli::percent(trial.misplaced(&Trial::Rates::managed)),
               cli::percent(trial.misplaced(&Trial::Rates::unmanaged))});
  }
  fmt::print("{}", table.text());
  if (!trial.part.divided)
    fmt::print("No full link here is shared by tenants, so weights have nothing to divide.\n");
}

Json trial_json(const Deployment& deployment, const Trial& trial) {
  Json json{{"pattern", to_string(trial.pattern)},
            {"flows_drawn", trial.streams},
            {"flows_simulated", trial.part.streams.size()},
            {"contended_links", trial.part.contended},
            {"chosen_links", Json::array()},
            {"misplaced",
             {{"managed", trial.misplaced(&Trial::Rates::managed)},
              {"unmanaged", trial.misplaced(&Trial::Rates::unmanaged)}}},
            {"tenants", Json::array()}};
  for (const PortId link : trial.part.links)
    json["chosen_links"].push_back(deployment.subnet.fabric.name(link));
  for (const Trial::Rates& rates : trial.tenants) {
    json["tenants"].push_back({{"name", deployment.policy.tenants[rates.tenant].name},
                               {"senders", rates.senders},
                               {"asked_gbps", rates.asked},
                               {"managed_gbps", rates.managed},
                               {"unmanaged_gbps", rates.unmanaged}});
  }
  return json;
}

Result<Trial> run_with_activity(const Scenario& scenario, const Deployment& deployment, Pattern pattern,
                                TrialOptions options) {
  cli::Activity activity("");
  options.progress = [&](std::string_view what, double done) {
    activity.say(fmt::format("{}: {:.0f}%, {}", to_string(pattern), done * 100, what));
  };
  return run_trial(scenario, deployment, pattern, options);
}

Result<cli::Exit> run_try(const cli::Arguments& arguments) {
  IBSHARE_TRY(chosen, arguments.as("--pattern", parse_patterns));
  IBSHARE_TRY(seed, arguments.integer("--seed", 0, INT32_MAX, 1));
  IBSHARE_TRY(time, arguments.integer("--seconds", 1, 86'400, 30));
  IBSHARE_TRY(offline, cli::plan_offline(arguments.text("--policy"), arguments, {}, "", up_down_routes));
  if (const auto objection = cli::engine_objection(offline.options, false)) cli::warn(*objection);
  if (const Result<> admitted = plan::admit(offline); !admitted)
    return cli::complain(admitted.error(), cli::Exit::no);
  warn_of_unlike_ports(offline.subnet, arguments.text("--probe", arguments.text("--topology")));
  Scenario scenario = scenario_of(offline, offline.policy_text);
  if (arguments.has("--virtual-ports")) {
    IBSHARE_TRY(text,
                formats::read_file(arguments.text("--virtual-ports"), formats::max_virtual_ports_bytes));
    scenario.virtual_ports = std::move(text);
  }
  const TrialOptions options{
      .seed = static_cast<std::uint64_t>(seed),
      .on_sl0 = arguments.has("--sl0"),
      .hops = time * hops_a_second(scenario.hardware) / static_cast<double>(chosen.size())};
  if (!arguments.json()) {
    cli::print_basis(offline, arguments);
    fmt::print("Traffic: simulated, in Gb/s, with every tenant busy{}\n",
               options.on_sl0 ? ", and jobs on SL 0" : " on its own SL");
  }

  std::vector<Trial> trials;
  Json json{{"sources", cli::sources_json(offline.basis)}, {"patterns", Json::array()}};
  for (const Pattern pattern : chosen) {
    std::fflush(stdout);
    IBSHARE_TRY(trial, run_with_activity(scenario, offline, pattern, options));
    if (trial.part.unrouted > 0) {
      cli::warn({{arguments.text("--routes", arguments.text("--topology"))},
                 "some members of a tenant have no route to each other, and do not send",
                 "dump the whole subnet, and its routes at the same time"});
    }
    if (trial.deadlocked) {
      cli::warn(
          {{arguments.text("--routes", arguments.text("--topology"))},
           fmt::format("{} traffic deadlocked on these routes, so it has no figures", to_string(pattern)),
           offline.paths ? "the lab's adaptive routing takes any shortest path, which here makes a credit "
                           "loop; try static routes"
                         : "see whether ibdiagnet finds a credit loop, or leave out --routes"});
      continue;
    }
    if (!arguments.json()) print_trial(offline.policy, trial);
    json["patterns"].push_back(trial_json(offline, trial));
    trials.push_back(std::move(trial));
  }
  json["warnings"] = cli::warnings_given();
  if (arguments.json()) cli::print_json(json);
  if (arguments.has("--svg"))
    IBSHARE_CHECK(
        formats::write_file_atomically(arguments.text("--svg"), trials_svg(offline.policy, trials)));
  return cli::Exit::fine;
}

}  // namespace

std::string trial_title(const Trial& trial) {
  const Part& part = trial.part;
  const std::string what =
      part.streams.empty() ? "no tenant has two ports that reach each other"
      : part.links.empty() ? "the whole fabric, " + counted(part.streams.size(), "flow")
      : part.contended > 0 ? fmt::format("the {} of {} that cross {} of {}", part.streams.size(),
                                         counted(trial.streams, "flow"), part.links.size(),
                                         counted(part.contended, "contended link"))
                           : fmt::format("the {} of {} that cross the fullest {}", part.streams.size(),
                                         counted(trial.streams, "flow"), counted(part.links.size(), "link"));
  return fmt::format("{}: {}", to_string(trial.pattern), what);
}

const cli::Command try_command{
    "try", "Simulate a policy on your own topology with drawn traffic, managed and unmanaged", try_options(),
    run_try, "ibshare-lab try --topology fabric.topo --policy policy.yaml --lanes 4 --svg try.svg"};

}  // namespace ibshare::lab
