#include <fmt/format.h>

#include "cli/client.hpp"
#include "cli/missing_cc.hpp"
#include "fabric/topology.hpp"

namespace ibshare::cli {
namespace {

Tone state_tone(const std::string& state) {
  if (state == "in-sync") return Tone::good;
  return state == "degraded" ? Tone::bad : Tone::caution;
}

void print_status_heading(const Json& status) {
  const std::string state = status.at("state");
  std::string line = paint(state, state_tone(state));
  if (status.at("generation") != 0) {
    line +=
        fmt::format(", generation {} of {}", plain(status.at("generation")), plain(status.at("policy_file")));
  }
  fmt::print("State    {}\n", line);
  if (const Json& manager = status.at("manager"); !manager.is_null()) {
    const std::string engine = manager.at("routing_engine");
    fmt::print("Manager  {}, {}{}\n", plain(manager.at("state")), plain(manager.at("version")),
               engine.empty() ? "" : ", " + engine + " routing");
  }
  if (const Json& fabric = status.at("fabric"); !fabric.is_null()) {
    fmt::print("Fabric   {}, {}; lanes on {} of {}, congestion control on {}{}\n",
               counted(fabric.at("switches"), "switch", "switches"),
               counted(fabric.at("host_ports"), "host port"), fabric.at("ports_with_lanes").get<int>(),
               counted(fabric.at("linked_ports"), "linked port"), fabric.at("ports_with_cc").get<int>(),
               fabric.value("adaptive_routing", false) ? "; adaptive routing" : "");
  }
  if (const std::size_t drift = status.at("writer").at("drift"); drift > 0) {
    fmt::print("Drift    {} found changed by another writer\n", counted(drift, "port"));
  }
}

Cell enforcement_cell(const Json& tenant, bool writing) {
  if (!writing || tenant.at("share_asked").is_null()) return {"-", Tone::faint};
  const std::string held = tenant.at("enforcement");
  return {held, held == "none" ? Tone::caution : Tone::plain};
}

std::vector<Cell> tenant_row(const Json& tenant, bool writing) {
  const bool wrong_sl = !tenant.at("wrong_sl").is_null();
  const bool broken = !tenant.at("guarantee_broken_at").is_null();
  return {Cell(tenant.at("name"), Tone::strong),
          tenant.at("sl"),
          tenant.at("ports"),
          fmt::format("{:g}", tenant.at("weight").get<double>()),
          guarantee_text(tenant.at("min_share"), tenant.at("min_gbps"), tenant.at("min_per_port_gbps")),
          share_cell(tenant.at("share_asked")),
          share_cell(writing ? tenant.at("share_programmed") : Json()),
          measured_cell(tenant),
          enforcement_cell(tenant, writing),
          {std::string(wrong_sl ? "wrong SL" : "") + (wrong_sl && broken ? ", " : "") +
               (broken ? "under guarantee" : ""),
           Tone::bad}};
}

// Each remark once, with the tenants that it is about, in the order first met.
class Remarks {
 public:
  void add(const std::string& tenant, const std::string& text) {
    if (text.empty()) return;
    if (!tenants_.contains(text)) order_.push_back(text);
    tenants_[text].push_back(tenant);
  }

  void print() const {
    for (const std::string& text : order_)
      fmt::print("{} {}\n", paint(listed(tenants_.at(text), 4) + ":", Tone::strong), printable(text));
  }

 private:
  std::vector<std::string> order_;
  std::map<std::string, std::vector<std::string>> tenants_;
};

void remark_on(const Json& tenant, bool writing, bool any_cc, Remarks& remarks) {
  const std::string name = tenant.at("name");
  if (!tenant.at("wrong_sl").is_null()) {
    remarks.add(name, fmt::format("seen sending on SL {}, not its SL {}; give its jobs 'ibshare env {}'",
                                  tenant.at("wrong_sl").dump(), tenant.at("sl").dump(), name));
  }
  if (tenant.at("gbps").is_null() && !tenant.value("gbps_range", Json()).is_null())
    remarks.add(name, "counters cannot tell its traffic from that of others on the same ports");
  if (const Json outside = tenant.value("outside_gbps", Json()); !outside.is_null()) {
    remarks.add(name, fmt::format("exchanges at least {} Gb/s with ports outside it, which its guarantee "
                                  "does not cover; list them under 'serves'",
                                  rate_cell(outside).text));
  }
  if (const Json& link = tenant.at("guarantee_broken_at"); !link.is_null()) {
    remarks.add(name, "wants more and stays under its guarantee at " + plain(link.at("name")));
  }
  if (const std::string reason = tenant.at("reason"); writing && !tenant.at("share_asked").is_null())
    remarks.add(name, any_cc ? reason : without_missing_cc(reason));
  for (const std::string note : tenant.at("notes")) {
    if (!tells_of_missing_cc(note)) {
      remarks.add(name, note);
      continue;
    }
    remarks.add(name, fmt::format("ports with {} can gain by sending on another tenant's SL", missing_cc));
    if (note.find("is not enforced") != std::string::npos)
      remarks.add(name, "its cap is not enforced on those ports");
  }
  if (!tenant.at("expires").is_null()) remarks.add(name, "expires at " + local_time(tenant.at("expires")));
}

void print_status(const Json& status) {
  print_status_heading(status);
  const bool writing = status.at("writing");
  Table table(
      {"TENANT", ">SL", ">PORTS", ">WEIGHT", "GUARANTEE", ">ASKED", ">PROGRAMMED", ">Gb/s", "HELD BY", ""});
  Remarks remarks;
  const bool any_cc = status.at("fabric").is_object() && status.at("fabric").at("ports_with_cc") != 0;
  for (const Json& tenant : status.at("tenants")) {
    table.add(tenant_row(tenant, writing));
    remark_on(tenant, writing, any_cc, remarks);
  }
  fmt::print("\n{}\n", table.text());
  if (!status.at("fabric").is_null()) {
    fmt::print("{}\n",
               paint("Shares are of each tenant's tightest link, with every tenant busy.", Tone::faint));
  }
  remarks.print();
  fmt::print("{}", findings_text(status.at("findings")));
}

void print_environment(const Json& reply) {
  for (const auto& [name, value] : reply.at("environment").items()) {
    fmt::print("export {}={}\n", name, value.get<std::string>());
  }
}

}  // namespace

const Command status_command{
    "status",
    "Show each tenant's SL, share and measured rate",
    {json_option},
    [](const Arguments& arguments) { return ask_and_print(arguments, "status", {}, print_status); }};

const Command env_command{
    "env",
    "Print the NCCL, UCX and MPI settings for a tenant's jobs",
    {{"TENANT", "", "The tenant; a nested one is PARENT/NAME", true}, json_option},
    [](const Arguments& arguments) {
      return ask_and_print(arguments, "env", {{"tenant", arguments.text("TENANT")}}, print_environment);
    },
    "eval \"$(ibshare env training)\""};

}  // namespace ibshare::cli
