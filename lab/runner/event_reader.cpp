#include <fmt/format.h>

#include <algorithm>

#include "intent/compose.hpp"
#include "lab/runner/scenario_keys.hpp"
#include "policy/reader.hpp"

namespace ibshare::lab {
namespace {

using formats::YamlNode;

// In flow style, with each value on the line that it came from, so that messages point into the scenario.
void write_in_place(const YamlNode& node, std::string& out, int& line) {
  if (node.is_scalar()) {
    out += fmt::format("{:?}", *node.text());
  } else if (node.is_list() || node.is_map()) {
    out += node.is_map() ? '{' : '[';
    for (const YamlNode& child : node.is_map() ? node.entries().value() : node.items()) {
      for (; line < child.where().line; ++line) out += '\n';
      if (node.is_map()) out += fmt::format("{:?}: ", child.key());
      write_in_place(child, out, line);
      out += ", ";
    }
    out += node.is_map() ? '}' : ']';
  } else {
    out += "null";
  }
}

std::string text_in_place(const YamlNode& node) {
  std::string out;
  int line = 1;
  write_in_place(node, out, line);
  return out + '\n';
}

Result<intent::AddedTenant> read_added_tenant(const YamlNode& node, Scenario& scenario) {
  intent::AddedTenant added;
  IBSHARE_TRY(entries, node.entries());
  IBSHARE_CHECK(node.require("name"));
  for (const YamlNode& entry : entries) {
    const std::string key = formats::lower(entry.key());
    for (const YamlNode& item : key == "members" ? entry.items() : std::vector{entry}) {
      IBSHARE_TRY(text, item.text());
      if (key == "members") {
        added.members.push_back(text);
      } else {
        (key == "name" ? added.name : key == "parent" ? added.parent : added.keys[key]) = text;
      }
    }
  }
  if (const std::size_t slash = added.name.rfind('/'); slash != std::string::npos && added.parent.empty()) {
    added.parent = added.name.substr(0, slash);
    added.name.erase(0, slash + 1);
  }
  // Whether it has a place beside the others is for the daemon to say, when the time comes.
  intent::AddedTenant alone = added;
  alone.parent.clear();
  policy::Policy scratch;
  if (const Result<> valid = intent::append_tenant(scratch, alone); !valid)
    return node.error(valid.error().what, valid.error().remedy);
  scenario.later_tenants.try_emplace(added.full_name(), scratch.tenants.back());
  return added;
}

Result<> read_action(const YamlNode& node, const std::filesystem::path& folder, Scenario& scenario,
                     Cue& event) {
  if (const auto port = node.find("unlink")) {
    IBSHARE_TRY(id, port->as([&](std::string_view name) { return find_named_port(scenario.fabric, name); }));
    event.action = Unlink{id};
    event.label = "unlink " + *port->text();
    return {};
  }
  if (!scenario.policy) return node.error("there is no policy, and so no daemon", "add `policy`");
  if (const auto tenant = node.find("add_tenant")) {
    IBSHARE_TRY(added, read_added_tenant(*tenant, scenario));
    event.label = "add_tenant " + added.full_name();
    event.action = intent::Change(std::move(added));
  } else if (const auto given = node.find("remove_tenant")) {
    IBSHARE_TRY(name, given->text());
    if (scenario.tenant_named(name) == nullptr) {
      return given->error("no tenant " + formats::quote(name) + " has been added by then",
                          "check its name and `at`");
    }
    event.label = "remove_tenant " + name;
    event.action = intent::Change(intent::Remove{name});
  } else if (const auto next = node.find("apply")) {
    IBSHARE_TRY(read, read_given_policy(*next, folder));
    for (const policy::Tenant& one : read.policy.tenants) scenario.later_tenants.try_emplace(one.name, one);
    event.label = next->is_scalar() ? "apply " + *next->text() : "apply";
    event.action = intent::Change(intent::Apply{std::move(read.source)});
  } else {
    IBSHARE_CHECK(node.find("restart")->one_of({"ibshared"}));
    event.label = "restart ibshared";
    event.action = Restart{};
  }
  return {};
}

}  // namespace

Result<GivenPolicy> read_given_policy(const YamlNode& node, const std::filesystem::path& folder) {
  IBSHARE_TRY(root, node.is_scalar() ? formats::read_yaml(folder / *node.text()) : node);
  IBSHARE_TRY(policy, policy::policy_from_yaml(root));
  return GivenPolicy{root, std::move(policy), {root.where().file, text_in_place(root)}};
}

Result<> read_events(const YamlNode& list, const std::filesystem::path& folder, Scenario& scenario) {
  std::multimap<Duration, YamlNode> by_time;
  for (const YamlNode& node : list.items()) {
    IBSHARE_CHECK(node.allow_keys({"at", "add_tenant", "remove_tenant", "apply", "unlink", "restart"}));
    IBSHARE_TRY(given, node.require("at"));
    IBSHARE_TRY(at, given.as(parse_span));
    if (at > scenario.duration) {
      return given.error("past the end of the run",
                         "keep it within the " + formats::format_duration(scenario.duration));
    }
    if (node.entries()->size() != 2) {
      return node.error("an event does one thing",
                        "give one of add_tenant, remove_tenant, apply, unlink and restart");
    }
    by_time.emplace(at, node);
  }
  for (const auto& [at, node] : by_time) {
    Cue event{.at = at, .where = node.where()};
    IBSHARE_CHECK(read_action(node, folder, scenario, event));
    scenario.events.push_back(std::move(event));
  }
  return {};
}

}  // namespace ibshare::lab
