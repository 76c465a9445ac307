#include "service/plugin_server.hpp"

#include <algorithm>

#include "formats/text.hpp"

namespace ibshare::service {
namespace {

constexpr std::size_t max_plugin_links = 8;
// Enough for a Manager message, which must come first.
constexpr std::size_t max_greeting_bytes = 1 << 20;

}  // namespace

PluginServer::PluginServer(EventLoop& loop, wire::UniqueFd listener, AccessRules rules, Events events)
    : loop_(loop),
      listener_(std::move(listener)),
      rules_(rules),
      events_(std::move(events)),
      accepting_(loop.on_descriptor(listener_.get(), [this] { accept(); })) {}

void PluginServer::accept() {
  auto connection = wire::accept_from(listener_);
  if (!connection) return;
  const auto peer = connection->peer();
  if (!peer) return;
  if (!rules_.may_feed(*peer)) {
    return complain("refused a plugin of user " + user_name(peer->uid) +
                    "; if that is OpenSM's, set opensm_user");
  }
  if (links_.size() >= max_plugin_links) {
    drop(*std::ranges::find_if(links_, [&](const Link& link) { return &link != plugin_; }),
         "too many connections");
  }
  Link& link = links_.emplace_back(Link{std::move(*connection), std::chrono::steady_clock::now()});
  link.watch = loop_.on_descriptor(link.connection.fd(), [this, &link] { serve(link); });
}

void PluginServer::serve(Link& link) {
  if (const auto received = receive(link); !received) return drop(link, received.error().text());
  flush(link);
}

Result<> PluginServer::receive(Link& link) {
  const std::size_t before = link.connection.received().size();
  if (link.broken || !link.connection.receive()) return fail({}, "it closed the connection", "");
  if (link.connection.received().size() > before) link.heard = std::chrono::steady_clock::now();
  while (true) {
    const bool greeted = &link == plugin_;
    const auto version = wire::frame_version(link.connection.received());
    auto message =
        wire::take_message(link.connection, greeted ? wire::max_plugin_frame_bytes : max_greeting_bytes);
    if (!message && version && *version != wire::protocol_version && plugin_ == nullptr) {
      events_.wrong_version({{}, "the plugin uses " + message.error().what, message.error().remedy});
    }
    if (!message) return fail(message.error());
    if (!*message) return {};
    if (!greeted) {
      if (!std::holds_alternative<wire::Manager>(**message))
        return fail({}, "it did not introduce itself", "");
      if (plugin_ != nullptr) {
        return fail({}, "another OpenSM is connected",
                    "give each subnet its own IBSHARE_RUN_DIR and ibshared");
      }
      plugin_ = &link;
      last_complaint_.clear();
    }
    IBSHARE_CHECK(events_.message(std::move(**message)));
  }
}

void PluginServer::send(const wire::Collect& collect) {
  if (plugin_ == nullptr) return;
  plugin_->collect = wire::encode(collect);
  flush(*plugin_);
}

void PluginServer::send(const wire::Tables& tables) {
  if (plugin_ == nullptr) return;
  plugin_->tables = wire::encode(tables);
  flush(*plugin_);
}

// A failure is only noted: the core may be in the middle of the call that led here.
void PluginServer::flush(Link& link) {
  link.broken = link.broken || !link.connection.flush();
  if (link.connection.unsent() == 0) {
    link.connection.queue(std::exchange(link.collect, {}) + std::exchange(link.tables, {}));
    link.broken = link.broken || !link.connection.flush();
  }
  link.watch.wait_for(true, link.connection.unsent() > 0);
}

void PluginServer::tidy(TimePoint now) {
  for (auto next = links_.begin(); next != links_.end();) {
    Link& link = *next++;
    if (link.broken) {
      drop(link, "it closed the connection");
    } else if (now - link.heard > silence_limit) {
      // The silence may be our own: a long plan keeps the loop from reading.
      if (const auto received = receive(link); !received) {
        drop(link, received.error().text());
      } else if (now - link.heard > silence_limit) {
        drop(link, "nothing has been heard from it");
      }
    }
  }
}

void PluginServer::drop(Link& link, const std::string& why) {
  const bool was_plugin = &link == plugin_;
  links_.remove_if([gone = &link](const Link& each) { return &each == gone; });
  complain((was_plugin ? "lost the plugin: " : "dropped a connection to the plugin's socket: ") + why);
  if (!was_plugin) return;
  plugin_ = nullptr;
  events_.lost();
}

// A plugin that is refused tries again ten times a second.
void PluginServer::complain(const std::string& text) {
  if (std::exchange(last_complaint_, text) != text) log(Level::warning, text);
}

}  // namespace ibshare::service
