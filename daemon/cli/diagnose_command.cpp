// diagnose, explain and congestion.
#include <fmt/format.h>

#include "cli/client.hpp"
#include "insight/names.hpp"

namespace ibshare::cli {
namespace {

const Option all_option{"--all", "", "Do not cut long lists short"};
constexpr std::size_t most_of_a_kind = 10;

void print_finding(const Json& finding) {
  const Json& severity = finding.at("severity");
  const std::string mark = severity == "error"     ? paint("-E-", Tone::bad)
                           : severity == "warning" ? paint("-W-", Tone::caution)
                                                   : "-I-";
  fmt::print("{} {}\n", mark, plain(finding.at("what")));
  const std::string remedy = finding.at("remedy");
  if (!remedy.empty()) fmt::print("    {} {}\n", paint("To do:", Tone::strong), paint(remedy, Tone::plain));
}

void print_stage(const Json& stage, const Json& findings, bool all) {
  fmt::print("{}\n{}\n", paint(std::string(45, '-'), Tone::faint),
             paint(plain(stage.at("title")), Tone::strong));
  std::map<std::string, std::size_t> counts;
  for (const Json& finding : findings) {
    if (finding.at("stage") != stage.at("id")) continue;
    if (++counts[finding.at("id")] <= most_of_a_kind || all) print_finding(finding);
  }
  if (counts.empty()) fmt::print("-I- not checked\n");
  for (const auto& [id, count] : counts) {
    if (count > most_of_a_kind && !all)
      fmt::print("-I- {} more of kind {}; --all lists them\n", count - most_of_a_kind, id);
  }
}

void print_diagnosis(const Json& diagnosis, bool all) {
  Table summary({"-I- Stage", ">Warnings", ">Errors"});
  for (const Json& stage : diagnosis.at("stages")) {
    print_stage(stage, diagnosis.at("findings"), all);
    summary.add({"-I- " + plain(stage.at("title")),
                 Cell(stage.at("warnings"), stage.at("warnings") > 0 ? Tone::caution : Tone::plain),
                 Cell(stage.at("errors"), stage.at("errors") > 0 ? Tone::bad : Tone::plain)});
  }
  fmt::print("{}\n{}\n{}", paint(std::string(45, '-'), Tone::faint), paint("Summary", Tone::strong),
             summary.text());
}

Result<Exit> run_diagnose(const Arguments& arguments) {
  const Reply reply = ask("diagnose", {});
  if (!reply) return reply.error();
  arguments.json() ? print_json(*reply) : print_diagnosis(*reply, arguments.has("--all"));
  return reply->at("errors") > 0 ? Exit::no : Exit::fine;
}

std::string root_text(const Json& tree) {
  const Json& root = tree.at("root");
  return fmt::format("{} -> {} ({}), {:.1f} of {:.4g} Gb/s", plain(root.at("name")),
                     plain(root.at("behind").at("name")), plain(tree.at("kind")),
                     tree.at("gbps").get<double>(), root.at("capacity_gbps").get<double>());
}

// `subject` is always among the rows.
void print_tenants_on_root(const Json& tree, bool all, const Json& subject = {}) {
  std::vector<Json> tenants = tree.at("tenants");
  std::ranges::stable_sort(tenants, std::greater{}, least_gbps);
  Table table({"  TENANT", ">VL", ">WEIGHT", ">GUARANTEE", ">FAIR", ">Gb/s", ""});
  std::size_t shown = 0;
  for (const Json& tenant : tenants) {
    if (shown >= most_of_a_kind && !all && tenant.at("name") != subject) continue;
    ++shown;
    table.add({"  " + plain(tenant.at("name")), tenant.at("vl"),
               fmt::format("{:g}", tenant.at("weight").get<double>()),
               rate_cell(tenant.at("guarantee_gbps") > 0 ? tenant.at("guarantee_gbps") : Json()),
               rate_cell(tenant.at("fair_gbps")), measured_cell(tenant),
               tenant.at("wants_more") ? "wants more" : ""});
  }
  fmt::print("{}", table.text());
  if (shown < tenants.size()) fmt::print("  and {} more; --all lists them\n", tenants.size() - shown);
}

std::string list_text(const std::vector<std::string>& names, bool all) {
  if (names.empty()) return "none";
  return all ? printable(listed(names)) : some_of(names);
}

void print_trees(const Json& reply, bool all) {
  const Json& trees = reply.at("trees");
  if (trees.empty()) fmt::print("No link is contended.\n");
  std::size_t number = 0;
  for (const Json& tree : trees) {
    if (number == most_of_a_kind && !all) {
      return fmt::print("\n{}; --all lists them.\n", counted(trees.size() - number, "more tree"));
    }
    if (number++ > 0) fmt::print("\n");
    std::vector<std::string> branches;
    for (const Json& branch : tree.at("branches")) branches.push_back(branch.at("name"));
    fmt::print("{}      {}\nBranches  {}\nCauses    {}\nVictims   {}\n", paint("Root", Tone::strong),
               root_text(tree), list_text(branches, all), list_text(tree.at("causes"), all),
               list_text(tree.at("victims"), all));
    print_tenants_on_root(tree, all);
    for (const Json& finding : tree.at("findings")) {
      if (finding.at("severity") != "note") print_finding(finding);
    }
  }
}

// "2x255+64 (56.3%)": the lane's entries in the low table, and their share of a round.
std::string entries_text(const Json& hop) {
  std::map<int, int, std::greater<>> counts;
  for (const Json& entry : hop.at("vlarb_low")) {
    if (entry.at(0) == hop.at("vl")) ++counts[entry.at(1)];
  }
  if (counts.empty()) return "-";
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [weight, count] : counts) {
    parts.push_back(count > 1 ? fmt::format("{}x{}", count, weight) : std::to_string(weight));
  }
  return fmt::format("{} ({:.0f}%)", fmt::join(parts, "+"), hop.at("lane_share").get<double>() * 100);
}

std::string cc_text(const Json& cc) {
  if (cc.is_null()) return "-";
  if (cc.contains("threshold")) return fmt::format("marks 1/{}", cc.at("marking_rate").get<int>() + 1);
  return fmt::format("{:.0f}us +{}{}", cc.at("timer_us").get<double>(), cc.at("increase").dump(),
                     cc.at("min_index") > 0 ? " min " + cc.at("min_index").dump() : "");
}

Cell measured_share_cell(const Json& hop) {
  const Json range = hop.value("gbps_range", Json());
  if (!hop.at("share_measured").is_null() || range.is_null()) return share_cell(hop.at("share_measured"));
  const double scale = 100 / hop.at("capacity_gbps").get<double>();
  return fmt::format("{:.0f}-{:.0f}%", scale * range.at(0).get<double>(), scale * range.at(1).get<double>());
}

void print_path(const Json& path) {
  const std::vector<std::string> partitions = path.at("partitions");
  // Only a switch that marks packets logs who sends to whom.
  const bool logged = std::ranges::any_of(path.at("hops"), [](const Json& hop) {
    return hop.at("contended") == true && hop.at("cc").contains("threshold");
  });
  fmt::print("Path    {} to {}{}{}\n\n", plain(path.at("from").at("name")), plain(path.at("to").at("name")),
             partitions.empty() ? "" : ", in partition " + some_of(partitions),
             !path.at("in_use") ? " (no traffic seen on it)"
             : logged           ? ""
                                : " (inferred from counters)");
  Table table({"  HOP", "LINK", ">VL", "ENTRIES", "CC", ">ASKED", ">PROGRAMMED", ">MEASURED", ">LOAD", ""});
  for (const Json& hop : path.at("hops")) {
    Json load = hop.at("load_gbps");
    if (!load.is_null()) load = load.get<double>() / hop.at("capacity_gbps").get<double>();
    table.add({"  " + plain(hop.at("name")), hop.at("link"), hop.at("vl"), entries_text(hop),
               cc_text(hop.at("cc")), share_cell(hop.at("share_asked")),
               share_cell(hop.at("share_programmed")), measured_share_cell(hop), share_cell(load),
               hop.at("contended") ? Cell("contended", Tone::caution)
               : hop.at("waiting") ? "waits"
                                   : ""});
  }
  fmt::print("{}", table.text());
}

void print_explanation(const Json& told, bool all) {
  const double guarantee = told.at("guarantee_gbps");
  const std::string sent = measured_cell(told).text;
  fmt::print("Tenant  {}: SL {}, weight {:g}, {}{}{}\n", paint(plain(told.at("tenant")), Tone::strong),
             told.at("sl").dump(), told.at("weight").get<double>(),
             guarantee > 0 ? fmt::format("guaranteed {:.1f} Gb/s, ", guarantee) : "",
             counted(told.at("ports"), "port"), sent == "-" ? "" : ", sending " + sent + " Gb/s");
  fmt::print("Held by {}: {}\n", plain(told.at("enforcement")), plain(told.at("reason")));
  if (!told.at("path").is_null()) print_path(told.at("path"));
  if (const Json& tree = told.at("bottleneck"); !tree.is_null()) {
    fmt::print("\n{} {}\n", paint("Bottleneck", Tone::strong), root_text(tree));
    print_tenants_on_root(tree, all, told.at("tenant"));
  }
  fmt::print("\n");
  for (const Json& finding : told.at("findings")) print_finding(finding);
}

Result<Exit> run_explain(const Arguments& arguments) {
  Json fields{{"tenant", arguments.text("TENANT")}};
  if (arguments.has("--from")) fields["from"] = arguments.text("--from");
  if (arguments.has("--to")) fields["to"] = arguments.text("--to");
  return ask_and_print(arguments, "explain", std::move(fields),
                       [&](const Json& told) { print_explanation(told, arguments.has("--all")); });
}

}  // namespace

const Command diagnose_command{"diagnose",
                               "Check everything from the subnet manager to congestion; exit 1 on errors",
                               {all_option, json_option},
                               run_diagnose};

const Command explain_command{
    "explain",
    "Show why a tenant gets the rate that it does, hop by hop",
    {{"TENANT", "", "The tenant; a nested one is PARENT/NAME", true},
     {"--from", "HOST", "The sender: HOST, HOST/ADAPTER or a GUID (default: one that is held back)"},
     {"--to", "HOST", "The receiver (default: where that sender's traffic goes)"},
     all_option,
     json_option},
    run_explain,
    "ibshare explain training --from gpu001 --to gpu128"};

const Command congestion_command{"congestion",
                                 "Show each congestion tree: its root, branches, causes and victims",
                                 {all_option, json_option},
                                 [](const Arguments& arguments) {
                                   return ask_and_print(arguments, "congestion", {}, [&](const Json& reply) {
                                     print_trees(reply, arguments.has("--all"));
                                   });
                                 }};

}  // namespace ibshare::cli
