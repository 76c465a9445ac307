#include "cli/offline_ports.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <set>

#include "cli/output.hpp"
#include "formats/probe_file.hpp"

namespace ibshare::cli {
namespace {

constexpr int usual_size = 8;  // lanes and entries, where nothing tells

struct Span {
  int least = INT_MAX;
  int most = 0;

  void add(int value) { *this = {std::min(least, value), std::max(most, value)}; }
  [[nodiscard]] std::string text(std::string_view one, std::string_view many) const {
    return least >= most ? counted(most, one, many) : fmt::format("{} to {} {}", least, most, many);
  }
};

class PortSurveyor {
 public:
  PortSurveyor(OfflineSubnet& subnet, const Arguments& arguments)
      : subnet_(subnet), fabric_(subnet.fabric), arguments_(arguments) {}

  Result<Basis> survey() {
    IBSHARE_CHECK(read_inputs());
    Span lanes;
    Span entries;
    Span cc;
    Span limiters;
    std::optional<PortCapabilities> common;
    for (const PortId port : fabric_.ports().ids()) {
      const PortCapabilities& offer = subnet_.survey.capabilities.emplace_back(offer_of(port));
      if (!carries_tenants(fabric_, port)) continue;
      lanes.add(offer.lanes);
      entries.add(offer.low_entries);
      cc.add(offer.cc ? 1 : 0);
      if (!fabric_.node_of(port).is_switch()) limiters.add(offer.rate_limits ? 1 : 0);
      if (!common || (offer.has_lanes() && !common->has_lanes())) common = offer;
      if (!offer.has_lanes()) continue;
      common->lanes = std::min(common->lanes, offer.lanes);
      common->low_entries = std::min(common->low_entries, offer.low_entries);
      common->high_entries = std::min(common->high_entries, offer.high_entries);
    }
    Basis basis{common.value_or(offer_of({}))};
    basis.common.cc = cc.least == 1;
    basis.common.by_input = by_input_;
    basis.common.rate_limits = limiters.least == 1;
    const auto some = [](Span span, const std::string& what) {
      return span.least == 1 ? what : span.most == 0 ? "no " + what : what + " on some ports";
    };
    const std::string lanes_from = limit_source_.empty() ? lanes_source() : limit_source_;
    // What ports offer and what the manager allows are each only a bound on what a link runs.
    const bool exact = !source("--lanes", dump_has(&formats::PortFacts::lanes)).empty() ||
                       (dump_has(&formats::PortFacts::lanes_offered) && arguments_.has("--opensm-conf"));
    basis.facts = {
        {"lanes", (exact || lanes_from.empty() ? "" : "at most ") + lanes.text("lane", "lanes"), lanes_from},
        {"entries", entries.text("table entry", "table entries"),
         source("--entries", dump_has(&formats::PortFacts::low_entries))},
        {"cc", some(cc, "congestion control"), source("--cc")}};
    if (arguments_.has("--rate-limiters"))
      basis.facts.push_back(
          {"rate_limiters", some(limiters, "rate limiters"), arguments_.text("--probe", "--rate-limiters")});
    basis.facts.push_back(routing());
    return basis;
  }

 private:
  Result<> read_inputs() {
    IBSHARE_TRY(lanes, data_lanes(arguments_, 0));
    IBSHARE_TRY(entries, arguments_.integer("--entries", 1, 64, 0));
    IBSHARE_TRY(by_input, arguments_.as("--lanes-by-input", formats::parse_bool, "true"));
    std::tie(lanes_, entries_, by_input_) = std::tie(lanes, entries, by_input);
    for (const NodeType type : {NodeType::adapter, NodeType::switch_node, NodeType::router}) {
      IBSHARE_TRY(limit, formats::lane_limit(subnet_.options, type));
      limits_[raw(type)] = limit;
    }
    probed_.kinds.resize(fabric_.ports().size());
    if (!arguments_.has("--probe")) return {};
    IBSHARE_TRY(probed, formats::read_probe(arguments_.text("--probe"), fabric_));
    probed_ = std::move(probed);
    if (probed_.guessed > 0) {
      warn({{arguments_.text("--probe")},
            counted(probed_.guessed, "port of the topology is", "ports of the topology are") +
                " not listed, and taken to be like the commonest",
            "probe again"});
    }
    return {};
  }

  template <class Fact>
  [[nodiscard]] bool dump_has(Fact fact) const {
    return std::ranges::any_of(subnet_.facts, [&](const auto& port) { return (port.*fact).has_value(); });
  }
  [[nodiscard]] std::string source(const std::string& flag, bool in_dump = false) const {
    return arguments_.has(flag) ? flag
                                : arguments_.text("--probe", in_dump ? arguments_.text("--topology") : "");
  }
  [[nodiscard]] std::string lanes_source() const {
    return source("--lanes",
                  dump_has(&formats::PortFacts::lanes) || dump_has(&formats::PortFacts::lanes_offered));
  }

  // A link runs no more lanes than both its ends offer and are allowed.
  int lanes_of(PortId port) {
    const PortKind* kind = probed_.kinds[port];
    const formats::PortFacts& facts = subnet_.facts[port];
    const bool known = lanes_ > 0 || kind != nullptr || facts.lanes || facts.lanes_offered;
    int lanes = lanes_ > 0        ? lanes_
                : kind != nullptr ? kind->lanes
                                  : facts.lanes.value_or(facts.lanes_offered.value_or(usual_size));
    if (!fabric_[port].linked()) return lanes;
    const auto limit = [&](int most, const Location& where, const std::string& what) {
      if (most > lanes || (most == lanes && known)) return;
      lanes = most;
      if (!carries_tenants(fabric_, port)) return;
      if (lanes_ > 0 && warned_.insert(what).second) {
        warn({where,
              fmt::format("{} allows {} on {}, not {}", what, counted(most, "lane"), fabric_.name(port),
                          lanes_),
              "raise it, or leave out --lanes"});
      }
      limit_source_ = where.file;
    };
    for (const PortId end : {port, fabric_[port].peer}) {
      if (probed_.kinds[end] != nullptr) {
        limit(probed_.kinds[end]->lanes_offered, {arguments_.text("--probe")}, "VLCap");
      } else if (const auto offered = subnet_.facts[end].lanes_offered) {
        limit(*offered, {arguments_.text("--topology")}, "VLCap");
      }
    }
    for (const PortId end : {port, fabric_[port].peer}) {
      const formats::LaneLimit& allowed = limits_[raw(fabric_.node_of(end).type)];
      limit(allowed.lanes, allowed.where, allowed.option);
    }
    return lanes;
  }

  PortCapabilities offer_of(PortId port) {
    const formats::PortFacts& facts = subnet_.facts[port];
    PortKind kind{.low_entries = facts.low_entries.value_or(usual_size),
                  .high_entries = facts.high_entries.value_or(usual_size),
                  .sl2vl = true,
                  .rate_limiters = true};
    if (probed_.kinds[port] != nullptr) kind = *probed_.kinds[port];
    // A port that runs one lane is not asked for its tables.
    if (kind.lanes == 1 && lanes_ > 1 && kind.low_entries == 0) {
      kind.low_entries = kind.high_entries = usual_size;
      kind.sl2vl = true;
    }
    if (entries_ > 0) kind.low_entries = kind.high_entries = entries_;
    if (arguments_.has("--cc") && !std::exchange(kind.cc, true)) kind.cc_table_entries = 128;
    return {.lanes = static_cast<std::uint8_t>(lanes_of(port)),
            .low_entries = static_cast<std::uint8_t>(kind.low_entries),
            .high_entries = static_cast<std::uint8_t>(kind.high_entries),
            .sl2vl = kind.sl2vl,
            .cc = kind.cc,
            .cc_table_entries = static_cast<std::uint16_t>(kind.cc_table_entries),
            .by_input = by_input_,
            .rate_limits = arguments_.has("--rate-limiters") && kind.rate_limiters &&
                           !fabric_.node_of(port).is_switch()};
  }

  // Adaptive if anything says so, since a plan for adaptive routing also holds under static.
  Basis::Fact routing() {
    const auto engines = formats::routing_engines(subnet_.options);
    bool& adaptive = subnet_.survey.adaptive =
        arguments_.has("--adaptive-routing") || probed_.inventory.adaptive;
    if (adaptive || engines.empty())
      return {"adaptive_routing", adaptive ? "adaptive routing" : "static routing",
              source("--adaptive-routing")};
    adaptive = engines.front().adaptive;
    return {"adaptive_routing",
            fmt::format("{} routing ({})", adaptive ? "adaptive" : "static", engines.front().name),
            arguments_.text("--opensm-conf")};
  }

  OfflineSubnet& subnet_;
  const Fabric& fabric_;
  const Arguments& arguments_;
  formats::ProbedPorts probed_;
  std::array<formats::LaneLimit, 3> limits_;  // by NodeType
  std::string limit_source_;                  // the file that has cut the lanes
  std::set<std::string> warned_;
  int lanes_ = 0;  // these two are the flags'; 0 if not given
  int entries_ = 0;
  bool by_input_ = true;
};

}  // namespace

Options port_options() {
  return {
      {"--probe", "FILE", "What each port offers, from 'ibshare probe --json'"},
      {"--lanes", "N", "Data lanes of each port, if no file tells (default 8)"},
      {"--entries", "N", "Entries of each arbitration table, if no file tells (default 8)"},
      {"--cc", "", "Assume that every device has standard congestion control"},
      {"--adaptive-routing", "", "Assume that packets may take any shortest path"},
      {"--rate-limiters", "", "Plan to use the adapters' rate limiters, as with 'rate_limiters: true'"},
      {"--lanes-by-input", "true|false", "Whether a switch can choose a lane by input port (default true)"}};
}

Result<Basis> survey_from_files(OfflineSubnet& subnet, const Arguments& arguments) {
  return PortSurveyor(subnet, arguments).survey();
}

std::string basis_text(const Basis& basis) {
  // Files first, then flags, then what is left.
  std::map<std::pair<int, std::string>, std::vector<std::string>> by_source;
  for (const Basis::Fact& fact : basis.facts) {
    const int rank = fact.source.empty() ? 2 : fact.source.starts_with("--") ? 1 : 0;
    by_source[{rank, rank == 0 ? fact.source : ""}].push_back(fact.text);
  }
  std::string text;
  for (auto& [source, facts] : by_source) {
    constexpr std::array verbs{"read", "given", "assumed"};
    const std::string last = facts.back();
    facts.pop_back();
    text +=
        fmt::format("{}{} {}{}{}{}", text.empty() ? "" : "; ", verbs[source.first], listed(facts),
                    facts.empty() ? "" : " and ", last, source.first == 0 ? " from " + source.second : "");
  }
  return printable(text);
}

std::optional<Error> engine_objection(const formats::OpensmOptions& options, bool first_only) {
  const auto engines = formats::routing_engines(options);
  const auto owner = std::ranges::find(engines, true, &formats::RoutingEngine::owns_lanes);
  if (owner == engines.end() || (first_only && owner != engines.begin())) return std::nullopt;
  return Error{
      options.find("routing_engine")->where,
      fmt::format("the routing engine {} chooses SLs or lanes, and remapping them could deadlock the fabric",
                  owner->name),
      "set routing_engine to ftree, updn, dnup or minhop"};
}

}  // namespace ibshare::cli
