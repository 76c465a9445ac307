// The commands of a live lab's control fifo.

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "lab/live/live_lab.hpp"
#include "lab/live/messages.hpp"
#include "lab/runner/scenario_keys.hpp"

namespace ibshare::lab {

Result<> LiveLab::open_control() {
  const std::filesystem::path fifo = options_.folder / "control";
  // Held open for writing too, so that it never reads as closed.
  if (mkfifo(fifo.c_str(), 0600) == 0)
    control_ = Descriptor(open(fifo.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
  if (!control_) return system_failure("cannot make " + fifo.string(), "choose another --dir");
  const std::filesystem::path replies = options_.folder / "replies";
  replies_ = Descriptor(open(replies.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0644));
  if (!replies_) return system_failure("cannot write " + replies.string(), "choose another --dir");
  return {};
}

void LiveLab::obey_commands() {
  for (std::size_t end = 0; (end = typed_.find('\n')) != std::string::npos;) {
    const std::string line = typed_.substr(0, end);
    typed_.erase(0, end + 1);
    formats::Scanner words(line);
    const std::string_view verb = words.word();
    if (verb.empty()) continue;
    const Result<std::string> result = obey(verb, std::string(words.rest()));
    const std::string reply =
        (result ? "ok" + (result->empty() ? "" : " " + *result) : "error " + result.error().text()) + '\n';
    if (write(replies_.get(), reply.data(), reply.size()) < 0) fmt::print(stderr, "{}", reply);
  }
}

Result<std::string> LiveLab::obey(std::string_view verb, const std::string& argument) {
  if (verb == "rates") return rates_json(traffic_.take_rates(Clock::now()));
  if (verb == "sent") {
    std::map<std::string, std::uint64_t> bytes;
    for (const PortId port : scenario_.fabric.host_ports())
      bytes[std::string(scenario_.fabric.node_of(port).host_name())] +=
          traffic_.counters(port, Clock::now()).xmit_bytes;
    return sent_json(bytes);
  }
  if (verb == "mads") return mads_json(agents_.counts(), scenario_.fabric);
  if (verb == "reset-mads") {
    agents_.counts() = {};
  } else if (verb == "adopt-sls") {
    IBSHARE_CHECK(adopt_sls());
  } else if (verb == "pause" || verb == "resume") {
    if (!traffic_.set_paused(argument, verb == "pause")) {
      return fail({}, "no flow is named " + formats::quote(argument), "use a flow's name or tenant");
    }
  } else if (verb == "start" || verb == "stop") {
    const Program program = argument == "opensm" ? Program::opensm : Program::ibshared;
    if (argument != to_string(program)) return fail({}, "no such program", "name opensm or ibshared");
    if (verb == "stop") {
      stop(program);
    } else {
      IBSHARE_CHECK(start(program));
    }
  } else {
    IBSHARE_CHECK(obey_fault(verb, argument));
  }
  return std::string();
}

Result<> LiveLab::obey_fault(std::string_view verb, const std::string& argument) {
  const Fabric& fabric = scenario_.fabric;
  Faults& faults = agents_.faults();
  if (verb == "unlink" || verb == "relink") {
    IBSHARE_TRY(port, find_named_port(fabric, argument));
    engine_.set_link(port, verb == "relink");
    programs_.tell_ibsim(fmt::format("{} \"{}\"[{}]", verb == "relink" ? "ReLink" : "Unlink",
                                     ibsim_node_name(fabric.node_of(port)), fabric[port].number));
  } else if (verb == "dead") {
    IBSHARE_TRY(nodes, find_named_nodes(fabric, argument));
    faults.dead.insert(nodes.begin(), nodes.end());
  } else if (verb == "alive") {
    IBSHARE_TRY(nodes, find_named_nodes(fabric, argument));
    for (const NodeId node : nodes) faults.dead.erase(node);
  } else if (verb == "loss") {
    IBSHARE_TRY(loss, formats::parse_percentage(argument));
    faults.mad_loss = loss;
  } else if (verb == "latency") {
    IBSHARE_TRY(latency, parse_span(argument));
    faults.latency = latency;
  } else if (verb == "clear-counters") {
    agents_.clear_counters();
  } else {
    return fail(
        {}, "no command " + formats::quote(verb),
        "choose from rates, sent, pause, resume, start, stop, adopt-sls, unlink, relink, dead, alive, loss, "
        "latency, clear-counters, mads and reset-mads");
  }
  return {};
}

}  // namespace ibshare::lab
