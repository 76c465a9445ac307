#pragma once

#include <functional>
#include <string>

#include "cli/output.hpp"

namespace ibshare::cli {

// The daemon's result. A failure has been printed already, and is the code to exit with.
using Reply = tl::expected<Json, Exit>;

// They go before or after any command's name.
inline const Options server_options{
    {"--server", "URL", "Ask over the API; repeat it for standbys (or IBSHARE_SERVER)", false, true},
    {"--token-file", "FILE", "Holds the API's token (or IBSHARE_TOKEN_FILE)"},
    {"--ca-file", "FILE", "Trust only this authority or certificate (or IBSHARE_CA_FILE)"}};
// Before the first request.
Result<> choose_servers(const Arguments& arguments);

// One request, on the control socket or to the chosen servers. `fields` is an object, or null.
Reply ask(const std::string& command, Json fields);

// The same, but null and silent if no daemon answers.
Json ask_if_running(const std::string& command);

// The whole of a simple query: asks, then prints the result as JSON or through `print`.
Exit ask_and_print(const Arguments& arguments, const std::string& command, Json fields,
                   const std::function<void(const Json&)>& print);

// Lines such as "error: what; remedy", from the daemon's list of findings.
std::string findings_text(const Json& findings);
// "2026-03-01 14:05:09", in the local time zone.
std::string local_time(std::int64_t unix_time);

}  // namespace ibshare::cli
