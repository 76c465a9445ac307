#include "cli/client.hpp"

#include <fmt/chrono.h>

#include <asio/local/stream_protocol.hpp>

#include "formats/text.hpp"
#include "formats/values.hpp"
#include "wire/socket.hpp"

namespace ibshare::cli {
namespace {

constexpr int request_version = 1;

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

}  // namespace

Reply ask(const std::string& command, Json fields) {
  const auto failed = [](const Error& error, Exit code) { return tl::unexpected(complain(error, code)); };
  const auto patience = reply_patience();
  if (!patience) return failed(patience.error(), Exit::bad_input);
  fields["version"] = request_version;
  fields["command"] = command;
  const auto line = exchange_line(json_text(fields), *patience);
  if (!line) return failed(line.error(), Exit::unreachable);

  Json reply = Json::parse(*line, nullptr, false);
  if (reply.contains("result")) return std::move(reply["result"]);
  if (!reply.contains("error")) return failed({{}, "the reply is not ibshared's", ""}, Exit::unreachable);
  const Json& error = reply["error"];
  return failed({{error.at("file"), error.at("line")}, error.at("what"), error.at("remedy")},
                error.at("code") == 1 ? Exit::no : Exit::bad_input);
}

Json ask_if_running(const std::string& command) {
  if (!wire::connect_to(wire::run_dir() / wire::control_socket_name)) return nullptr;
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
