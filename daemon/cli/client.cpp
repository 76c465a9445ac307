#include "cli/client.hpp"

#include <fmt/chrono.h>

#include <asio/local/stream_protocol.hpp>

#include "formats/text.hpp"
#include "formats/values.hpp"
#include "remote/servers.hpp"
#include "wire/socket.hpp"

namespace ibshare::cli {
namespace {

constexpr int request_version = 1;

remote::Settings chosen_servers;

// The daemon plans before it answers a change, which takes seconds on the largest fabrics.
Result<Duration> reply_patience() {
  const char* text = std::getenv("IBSHARE_TIMEOUT");
  return formats::at({"IBSHARE_TIMEOUT"},
                     formats::parse_duration(text != nullptr && *text != '\0' ? text : "30s"));
}

Result<std::string> exchange_line(const std::string& request, Duration patience) {
  const auto path = wire::run_dir() / wire::control_socket_name;
  auto fd = wire::connect_to(path);
  if (!fd) return fail({path}, fd.error().what, "start ibshared, or set IBSHARE_RUN_DIR to its directory");
  asio::local::stream_protocol::iostream stream;
  stream.socket().assign({}, fd->release());
  stream.expires_after(patience);
  stream << request << std::flush;
  // The daemon may refuse, and close, before it has read everything: its reply is still there to be read.
  stream.clear();
  if (std::string reply; std::getline(stream, reply) && !stream.eof()) return reply;
  if (stream.expiry() > std::chrono::steady_clock::now()) {
    return fail({path}, "ibshared closed the connection without an answer", "see its log");
  }
  return fail({path}, "no answer within " + formats::format_duration(patience),
              "see whether ibshared is stopped or stuck; a change that it has started still takes effect");
}

tl::unexpected<Exit> failed(const Error& error, Exit code) { return tl::unexpected(complain(error, code)); }

// Of a reply that is no result. Over the network it may be a proxy's.
tl::unexpected<Exit> failed(const Json& reply, const std::string& detail) {
  if (!reply.contains("error") || !reply["error"].contains("what"))
    return failed({{}, "the reply is not ibshared's" + detail, ""}, Exit::unreachable);
  const Json& error = reply["error"];
  return tl::unexpected(complain({{error.at("file"), error.at("line")}, error.at("what"), error.at("remedy")},
                                 error.at("code") == 1 ? Exit::no : Exit::bad_input,
                                 error.value("reason", "")));
}

Reply ask_servers(const std::string& request, Duration patience) {
  static Result<remote::Servers> servers = remote::Servers::open(chosen_servers);
  if (!servers) return failed(servers.error(), Exit::bad_input);
  const auto response = servers->send({"POST", "/v1/requests", request}, patience);
  if (!response)
    return failed(response.error(),
                  response.error().kind == Error::Kind::refusal ? Exit::unreachable : Exit::bad_input);
  Json reply = Json::parse(response->body, nullptr, false);
  if (response->status == 200 && reply.is_object()) return reply;
  return failed(reply, fmt::format(" (HTTP {})", response->status));
}

}  // namespace

Result<> choose_servers(const Arguments& arguments) {
  chosen_servers = remote::Settings::from_environment();
  if (arguments.has("--server")) chosen_servers.servers = arguments.all("--server");
  chosen_servers.token_file = arguments.text("--token-file", chosen_servers.token_file);
  chosen_servers.ca_file = arguments.text("--ca-file", chosen_servers.ca_file);
  if (!chosen_servers.servers.empty() || arguments.values.empty()) return {};
  return fail({arguments.values.begin()->first}, "no server is named",
              "give --server, or set IBSHARE_SERVER");
}

Reply ask(const std::string& command, Json fields) {
  const auto patience = reply_patience();
  if (!patience) return failed(patience.error(), Exit::bad_input);
  fields["version"] = request_version;
  fields["command"] = command;
  if (!chosen_servers.servers.empty()) return ask_servers(json_text(fields), *patience);
  const auto line = exchange_line(json_text(fields), *patience);
  if (!line) return failed(line.error(), Exit::unreachable);
  Json reply = Json::parse(*line, nullptr, false);
  if (reply.contains("result")) return std::move(reply["result"]);
  return failed(reply, "");
}

Json ask_if_running(const std::string& command) {
  if (chosen_servers.servers.empty() && !wire::connect_to(wire::run_dir() / wire::control_socket_name))
    return nullptr;
  return ask(command, nullptr).value_or(nullptr);
}

Exit ask_and_print(const Arguments& arguments, const std::string& command, Json fields,
                   const std::function<void(const Json&)>& print) {
  const Reply reply = ask(command, std::move(fields));
  if (!reply) return reply.error();
  arguments.json() ? print_json(*reply) : print(*reply);
  return Exit::fine;
}

std::string findings_text(const Json& findings) {
  std::string text;
  for (const auto& finding : findings) {
    const std::string severity = finding.at("severity");
    const Tone tone = severity == "error" ? Tone::bad : severity == "warning" ? Tone::caution : Tone::faint;
    const Error detail{{}, finding.at("what"), finding.at("remedy")};
    text += fmt::format("{} {}\n", paint(severity + ":", tone), paint(detail.text(), Tone::plain));
  }
  return text;
}

std::string local_time(std::int64_t unix_time) { return fmt::format("{:%F %T}", fmt::localtime(unix_time)); }

}  // namespace ibshare::cli
