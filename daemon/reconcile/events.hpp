#pragma once

#include "intent/intent.hpp"
#include "runner/jobs.hpp"

// All that reaches the core, and all that it can cause.
namespace ibshare::reconcile {

// Names a request, for its reply. The caller chooses it, and never uses it twice.
enum class Ticket : std::uint64_t {};

// Only time has passed. Send one at least every period.
struct Tick {};
struct ManagerLost {};
// For example, one of another protocol version.
struct PluginRefused {
  Error why;
};
// The runner has been given keys.
struct NewKeys {
  mad::Key cc_key{};
  std::unordered_map<Guid, mad::Key> cc_key_by_port;
};
struct Request {
  Ticket ticket{};
  intent::Change change;
  std::string user;
};
// Its client has gone, so the request is dropped unless it has been started.
struct Withdrawn {
  Ticket ticket{};
};
// Leaves the ports with settings that need no daemon.
struct Stop {};

using Event = std::variant<Tick, wire::Message, ManagerLost, PluginRefused, NewKeys, Request, Withdrawn,
                           intent::Receipt, runner::Outcome, Stop>;

// It is not to be trusted further. Answer with ManagerLost.
struct DropPlugin {
  std::string why;
};
// Cuts the running job short. It still has an outcome.
struct CancelJob {};
struct Reply {
  Request request;
  intent::Receipt receipt;
};

// Collect and Tables are for the plugin. An Order is for the registry, and comes back as a Receipt; a Job is
// for the runner, and comes back as an Outcome. There is at most one of each under way.
using Effect = std::variant<Log, wire::Collect, std::shared_ptr<const wire::Tables>, DropPlugin,
                            intent::Order, runner::Job, CancelJob, Reply>;

}  // namespace ibshare::reconcile
