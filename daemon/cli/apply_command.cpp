#include <fmt/format.h>

#include <thread>

#include "cli/activity.hpp"
#include "cli/change.hpp"
#include "policy/reader.hpp"

namespace ibshare::cli {
namespace {

void print_generation(const Json& outcome) {
  const std::uint64_t number = outcome.at("generation");
  if (outcome.at("changed")) {
    fmt::print("Stored as generation {}.\n", number);
  } else {
    fmt::print("Nothing to change: generation {} says the same.\n", number);
  }
}

std::string stake_value(const std::string& key, const Json& value) {
  if (value.is_null()) return "none";
  return key.find("share") != std::string::npos ? percent(value) : fmt::format("{:g}", value.get<double>());
}

void print_tenant_change(const Json& change) {
  const Json& before = change.at("before");
  const Json& after = change.at("after");
  std::vector<std::string> parts;
  for (const auto& [key, value] : after.items()) {
    if (before.is_null() && !value.is_null() && value != 0) {
      parts.push_back(key + " " + stake_value(key, value));
    } else if (!before.is_null() && before.at(key) != value) {
      parts.push_back(
          fmt::format("{} {} -> {}", key, stake_value(key, before.at(key)), stake_value(key, value)));
    }
  }
  const std::string mark = after.is_null()    ? paint("-", Tone::bad)
                           : before.is_null() ? paint("+", Tone::good)
                                              : "~";
  fmt::print("{} {}{}{}\n", mark, plain(change.at("name")), parts.empty() ? "" : ": ", listed(parts));
}

void print_dry_run(const Json& outcome) {
  for (const std::string warning : outcome.at("warnings")) warn({{}, warning, ""});
  for (const Json& change : outcome.at("tenants")) print_tenant_change(change);
  if (outcome.at("tenants").empty()) fmt::print("No tenant would change.\n");

  std::map<std::string, std::vector<std::string>> ports_by_parts;
  for (const Json& port : outcome.at("ports")) {
    const std::vector<std::string> parts = port.at("parts");
    ports_by_parts[parts.empty() ? "no answer" : listed(parts)].push_back(port.at("name"));
  }
  fmt::print("It would write {} with {}.\n", counted(outcome.at("ports").size(), "port"),
             counted(outcome.at("sets"), "Set"));
  for (const auto& [parts, names] : ports_by_parts) fmt::print("  {}: {}\n", parts, listed(names, 3));
}

Exit dry_run(const Arguments& arguments, Json policy) {
  std::optional<Activity> activity(std::in_place, "Planning");
  const Reply started = ask("dry-run", std::move(policy));
  if (!started) return started.error();
  activity->say("Reading the ports");
  while (true) {
    Reply outcome = ask("dry-run-result", *started);
    if (!outcome) return outcome.error();
    if (!outcome->at("ready")) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      continue;
    }
    activity.reset();
    outcome->erase("ready");
    arguments.json() ? print_json(*outcome) : print_dry_run(*outcome);
    return Exit::fine;
  }
}

// Not by way of /dev/stdin, which cannot be opened where it is a socket, or another user's pipe.
Result<std::string> read_standard_input(const std::string& name) {
  std::string bytes(formats::max_yaml_bytes + 1, '\0');
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), stdin));
  if (std::ferror(stdin) != 0)
    return fail({name}, "cannot read it: " + std::generic_category().message(errno), "");
  if (bytes.size() <= formats::max_yaml_bytes) return formats::to_text(std::move(bytes), name);
  return fail({name},
              fmt::format("larger than the limit of {} MiB", formats::max_yaml_bytes / formats::mebibyte),
              "check that it is a policy");
}

Result<Exit> run_apply(const Arguments& arguments) {
  const bool piped = arguments.text("FILE") == "-";
  const std::string file = piped ? "<stdin>" : arguments.text("FILE");
  IBSHARE_TRY(text,
              piped ? read_standard_input(file) : formats::read_text_file(file, formats::max_yaml_bytes));
  // Here too, so that a slip is reported even when the daemon is down.
  IBSHARE_CHECK(policy::parse_policy(text, file));
  Json policy{{"file", piped ? file : std::filesystem::absolute(file).lexically_normal().string()},
              {"text", text}};
  IBSHARE_CHECK(add_condition(arguments, policy));
  if (arguments.has("--dry-run")) return dry_run(arguments, std::move(policy));
  return make_change(arguments, "apply", std::move(policy), arguments.has("--wait"), print_generation);
}

Result<Json> generation_field(const Arguments& arguments) {
  IBSHARE_TRY(number, arguments.integer("N", 1, INT32_MAX, 0));
  return arguments.has("N") ? Json{{"generation", number}} : Json();
}

void print_history(const Json& history) {
  Table table({"", ">GENERATION", "CREATED", "BY", "CAUSE", ">TENANTS", "FILE"});
  for (const Json& generation : history.at("generations")) {
    if (generation.contains("policy")) return print_document(generation.at("policy").get<std::string>());
    const Json& sls = generation.at("sls");
    table.add({generation.at("generation") == history.at("current") ? "*" : "", generation.at("generation"),
               local_time(generation.at("created")), generation.at("user"), generation.at("cause"),
               std::to_string(sls.size() - sls.count("default")), generation.at("file")});
  }
  fmt::print("{}", history.at("generations").empty() ? "No generation is stored.\n" : table.text());
}

}  // namespace

const Command apply_command{"apply",
                            "Put a policy in force, as a new generation",
                            {{"FILE", "", "The policy; - is standard input", true},
                             condition_option,
                             {"--dry-run", "", "Show what would change, and change nothing"},
                             wait_option,
                             timeout_option,
                             json_option},
                            run_apply,
                            "ibshare apply policy.yaml --wait"};

const Command history_command{"history",
                              "List the stored generations, or print one's policy",
                              {{"N", "", "A generation"}, json_option},
                              [](const Arguments& arguments) -> Result<Exit> {
                                IBSHARE_TRY(fields, generation_field(arguments));
                                return ask_and_print(arguments, "history", fields, print_history);
                              },
                              "diff <(ibshare history 3) <(ibshare history 4)"};

const Command rollback_command{"rollback",
                               "Put an earlier generation's policy in force again",
                               {{"N", "", "The generation (default: the one before the current)"},
                                wait_option,
                                timeout_option,
                                json_option},
                               [](const Arguments& arguments) -> Result<Exit> {
                                 IBSHARE_TRY(fields, generation_field(arguments));
                                 return make_change(arguments, "rollback", fields, arguments.has("--wait"),
                                                    print_generation);
                               }};

const Command restore_command{
    "restore",
    "Put back what the ports held before IBShare, and stop managing",
    {{"--wait", "", "Accepted for symmetry: restore always waits"}, timeout_option, json_option},
    [](const Arguments& arguments) { return make_change(arguments, "restore", {}, true, print_generation); }};

}  // namespace ibshare::cli
