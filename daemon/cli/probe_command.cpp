#include <fmt/core.h>

#include <algorithm>

#include "cli/activity.hpp"
#include "cli/output.hpp"
#include "cli/probe_outlook.hpp"
#include "discover/discover.hpp"
#include "discover/inventory.hpp"
#include "discover/probe.hpp"
#include "fabric/names.hpp"
#include "formats/probe_file.hpp"
#include "formats/text.hpp"

namespace ibshare::cli {
namespace {

struct Probed {
  discover::Discovery found;
  Survey survey;
  Inventory inventory;
};

// NodeInfo's DeviceID.
std::string model_name(const PortKind& kind) {
  static const std::map<std::uint16_t, const char*> nvidia{
      {0x1003, "ConnectX-3"}, {0x1007, "ConnectX-3 Pro"}, {0x1011, "Connect-IB"},  {0x1013, "ConnectX-4"},
      {0x1017, "ConnectX-5"}, {0x1019, "ConnectX-5 Ex"},  {0x101b, "ConnectX-6"},  {0x1021, "ConnectX-7"},
      {0x1023, "ConnectX-8"}, {0xa2d6, "BlueField-2"},    {0xa2dc, "BlueField-3"}, {0xbd36, "InfiniScale IV"},
      {0xc738, "SwitchX"},    {0xcb20, "Switch-IB"},      {0xcf08, "Switch-IB 2"}, {0xd2f0, "Quantum"},
      {0xd2f2, "Quantum-2"},  {0xd2f4, "Quantum-3"}};
  const auto known = nvidia.find(kind.device_id);
  return kind.vendor_id == mad::nvidia_vendor_id && known != nvidia.end()
             ? known->second
             : fmt::format("{:06x}:{:04x}", kind.vendor_id, kind.device_id);
}

Result<Probed> probe_fabric(const Arguments& arguments) {
  const std::string cc = formats::lower(arguments.text("--cc", "auto"));
  if (cc != "auto" && cc != "off")
    return fail({"--cc"}, "unknown value " + formats::quote(cc), "write auto or off");
  IBSHARE_TRY(number, arguments.integer("--ca-port", 1, 254, 0));
  IBSHARE_TRY(keys, mad::read_keys({.m_key = arguments.text("--m-key-file"),
                                    .guid2mkey = arguments.text("--guid2mkey-file"),
                                    .cc_key = arguments.text("--cc-key-file"),
                                    .guid2cckey = arguments.text("--guid2cckey-file")}));
  mad::UmadOptions options{{arguments.text("--ca"), number}, {mad::Class::subnet, mad::Class::performance}};
  if (cc == "auto") options.classes.push_back(mad::Class::congestion);
  IBSHARE_TRY(transport, mad::UmadTransport::open(options));
  mad::Engine engine(*transport, {}, true);
  engine.set_keys(keys);
  Activity activity("Walking the subnet");
  IBSHARE_TRY(found, discover::discover(*transport, engine));
  activity.say("Asking the devices");
  discover::Prober prober(engine, {.cc = cc == "auto", .rate_limiters = true});
  // Silence counts as a no only the second time.
  prober.probe(found.fabric);
  Survey survey = prober.probe(found.fabric);
  Inventory inventory = discover::take_inventory(engine, found.fabric, survey);
  if (inventory.groups.empty())
    return fail({}, "no port has answered", "give the key files, if the subnet has an M_Key");
  return Probed{std::move(found), std::move(survey), std::move(inventory)};
}

std::string manager_text(const Probed& probed) {
  const auto& manager = probed.found.manager;
  if (!manager) return "none answers";
  const auto port = probed.found.fabric.find_port(manager->lid);
  std::string text = fmt::format(
      "{} at LID {}{}, priority {}", manager->master ? "master" : "not yet master", raw(manager->lid),
      port ? fmt::format(", on {}", probed.found.fabric.name(*port)) : "", manager->priority);
  if (manager->local) text += ", which is this host";
  if (probed.survey.managers.size() > 1) text += "; " + counted(probed.survey.managers.size() - 1, "other");
  return text;
}

// Of GUIDs and numbers only, so that it can be sent to others: no key, and no host's name.
Json probe_json(const Probed& probed) {
  const Fabric& fabric = probed.found.fabric;
  Json json{{"format", formats::probe_format},
            {"version", formats::probe_version},
            {"ibshare", IBSHARE_VERSION},
            {"fabric", {{"switches", fabric.switches().size()}, {"host_ports", fabric.host_ports().size()}}},
            {"manager", nullptr},
            {"adaptive_routing", probed.inventory.adaptive},
            {"ports_unanswered", probed.survey.unanswered.size()}};
  if (const auto& manager = probed.found.manager) {
    json["manager"] = {{"guid", to_string(manager->guid)},
                       {"lid", raw(manager->lid)},
                       {"priority", manager->priority},
                       {"master", manager->master},
                       {"local", manager->local},
                       {"others", std::max<std::size_t>(probed.survey.managers.size(), 1) - 1}};
  }
  for (const Outlook& outlook : outlook_of(probed.inventory))
    json["outlook"][outlook.topic] = {{"what", outlook.what}, {"improve", outlook.improve}};
  for (const auto& [kind, ports] : probed.inventory.groups) {
    const auto ranges = formats::port_ranges(ports);
    Json group{{"type", kind.on_switch ? "switch" : "adapter"},
               {"model", model_name(kind)},
               {"vendor_id", kind.vendor_id},
               {"device_id", kind.device_id},
               {"firmware", kind.firmware.empty() ? Json() : Json(kind.firmware)},
               {"ports", ports.size()}};
    for (const auto& [key, member] : formats::probe_numbers) group[key] = kind.*member;
    for (const auto& [key, member] : formats::probe_flags) group[key] = kind.*member;
    // Inserting by key would search the whole object each time.
    Json::object_t by_guid;
    for (const auto& [guid, numbers] : ranges) by_guid.Container::emplace_back(to_string(guid), numbers);
    group["ports_by_guid"] = std::move(by_guid);
    json["groups"].push_back(std::move(group));
  }
  return json;
}

std::vector<Cell> group_row(const PortKind& kind, std::size_t ports) {
  const auto words = [](std::initializer_list<std::pair<bool, const char*>> choices) {
    std::vector<std::string> chosen;
    for (const auto& [applies, word] : choices) {
      if (applies) chosen.emplace_back(word);
    }
    return chosen.empty() ? Cell("no", Tone::faint) : Cell(listed(chosen));
  };
  const Cell none("-", Tone::faint);
  return {fmt::format("{} {}", kind.on_switch ? "switch" : "adapter", model_name(kind)),
          kind.firmware.empty() ? Cell("unknown", Tone::faint) : Cell(kind.firmware),
          std::to_string(ports),
          fmt::format("{} of {}", kind.lanes, kind.lanes_offered),
          fmt::format("{}+{}", kind.low_entries, kind.high_entries),
          kind.on_switch ? words({{kind.maps_differ, "in use"}, {kind.sl2vl && !kind.maps_differ, "untried"}})
                         : none,
          kind.on_switch ? words({{kind.adaptive_routing, "offered"}}) : none,
          words({{kind.cc, "standard"}, {kind.vendor_cc, "vendor"}}),
          kind.on_switch ? none : words({{kind.rate_limiters, "yes"}}),
          words({{kind.counters, kind.extended_counters ? "64-bit" : "32-bit"},
                 {kind.wait_counter, "wait"},
                 {kind.per_sl_counters, "by SL"}})};
}

void print_probe(const Probed& probed) {
  const Fabric& fabric = probed.found.fabric;
  fmt::print("Fabric:          {}, {}\n", counted(fabric.switches().size(), "switch", "switches"),
             counted(fabric.host_ports().size(), "host port"));
  fmt::print("Subnet manager:  {}\n", manager_text(probed));
  fmt::print("Routing:         {}\n\n",
             probed.inventory.adaptive
                 ? "adaptive, which upstream OpenSM does not set up; beside NVIDIA's manager, use --no-plugin"
                 : "static, as far as the switches tell");
  Table table({"DEVICE", "FIRMWARE", ">PORTS", "VLS IN USE", "ENTRIES", "SL2VL BY INPUT", "ADAPTIVE", "CC",
               "LIMITERS", "COUNTERS"});
  for (const auto& [kind, ports] : probed.inventory.groups) table.add(group_row(kind, ports.size()));
  fmt::print("{}", table.text());
  for (const Outlook& outlook : outlook_of(probed.inventory)) {
    fmt::print("\n{}\n", paint("For " + outlook.topic, Tone::strong));
    for (const std::string_view sentence : formats::split(outlook.what, ".")) fmt::print("  {}.\n", sentence);
    for (const std::string& step : outlook.improve) fmt::print("  To improve: {}.\n", step);
  }
}

Result<Exit> run_probe(const Arguments& arguments) {
  IBSHARE_TRY(probed, probe_fabric(arguments));
  if (!probed.survey.unanswered.empty()) {
    warn({{},
          "no answer from " + some_ports(probed.found.fabric, probed.survey.unanswered) +
              ", so they are left out",
          "check those devices, and give the key files if the subnet has an M_Key"});
  }
  arguments.json() ? print_json(probe_json(probed)) : print_probe(probed);
  return Exit::fine;
}

}  // namespace

const Command probe_command{"probe",
                            "Ask the fabric, with Gets only, what IBShare will be able to do on it",
                            {{"--ca", "NAME", "The local adapter to ask through"},
                             {"--ca-port", "N", "  and its port"},
                             {"--cc", "auto|off", "off sends no congestion control MAD (default auto)"},
                             {"--m-key-file", "FILE", "A file that holds the M_Key"},
                             {"--guid2mkey-file", "FILE", "OpenSM's M_Key for each port"},
                             {"--cc-key-file", "FILE", "A file that holds the CC_Key"},
                             {"--guid2cckey-file", "FILE", "NVIDIA's CC_Key for each port"},
                             {"--json", "", "Print the file that --probe of check, plan and export takes"}},
                            run_probe,
                            "sudo ibshare probe --json > probe.json"};

}  // namespace ibshare::cli
