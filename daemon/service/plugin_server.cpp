#include "service/plugin_server.hpp"

#include <algorithm>
#include <asio/post.hpp>
#include <asio/read.hpp>
#include <asio/write.hpp>

#include "service/log.hpp"
#include "wire/frame.hpp"

namespace ibshare::service {
namespace {

constexpr std::size_t max_plugin_links = 64;
// Enough for a Manager message, which must come first.
constexpr std::size_t max_greeting_bytes = 1 << 20;

}  // namespace

PluginServer::PluginServer(Acceptor acceptor, AccessRules rules, Tell tell)
    : acceptor_(std::move(acceptor)), rules_(rules), tell_(std::move(tell)) {
  accept_all(acceptor_, [this](Socket socket, const wire::Peer& peer) { serve(std::move(socket), peer); });
}

void PluginServer::serve(Socket socket, const wire::Peer& peer) {
  if (!rules_.may_feed(peer)) {
    return complain("refused a plugin of user " + user_name(peer.uid) +
                    "; if that is OpenSM's, set opensm_user");
  }
  if (links_.size() >= max_plugin_links) {
    const auto worth = [&](const Shared& link) {
      return std::pair(link == plugin_, link->manager.has_value());
    };
    drop(std::ranges::min(links_, {}, worth), "too many connections");
  }
  links_.push_back(std::make_shared<Link>(Link{std::move(socket), std::chrono::steady_clock::now()}));
  receive(links_.back(), wire::frame_header_bytes);
}

// Until `incoming` holds this many bytes.
void PluginServer::receive(const Shared& link, std::size_t bytes) {
  const std::size_t held = link->incoming.size();
  link->incoming.resize(bytes);
  asio::async_read(link->socket, asio::buffer(link->incoming) + held,
                   [this, link](std::error_code error, std::size_t) {
                     if (error || !link->socket.is_open()) return drop(link, "it closed the connection");
                     link->heard = std::chrono::steady_clock::now();
                     const Result<std::size_t> wanted = examine(link);
                     wanted ? receive(link, *wanted) : drop(link, wanted.error().text());
                   });
}

// Passes on a whole frame, and returns how many bytes to hold next.
Result<std::size_t> PluginServer::examine(const Shared& link) {
  auto size =
      wire::frame_size(link->incoming, link->manager ? wire::max_plugin_frame_bytes : max_greeting_bytes);
  if (!plugin_ &&
      wire::frame_version(link->incoming).value_or(wire::protocol_version) != wire::protocol_version) {
    tell_(reconcile::PluginRefused{{{}, "the plugin uses " + size.error().what, size.error().remedy}});
  }
  if (!size || *size > link->incoming.size()) return size;
  IBSHARE_TRY(message, wire::decode(std::exchange(link->incoming, {})));
  if (const auto* manager = std::get_if<wire::Manager>(&message)) {
    const auto master = wire::ManagerState::master;
    // It will connect again, and then describe its subnet again.
    if (manager->state == master && plugin_ && link != plugin_ && plugin_->manager->state == master) {
      return fail({}, "another master OpenSM is connected",
                  "give each subnet its own IBSHARE_RUN_DIR and ibshared");
    }
    link->manager = *manager;
  }
  if (!link->manager) return fail({}, "it did not introduce itself", "");
  if (link == plugin_) tell_(std::move(message));
  follow_the_best();
  return wire::frame_header_bytes;
}

void PluginServer::follow_the_best() {
  const auto rank = [](const Shared& link) {
    return link && link->manager ? 1 + raw(link->manager->state) : 0;
  };
  const Shared best = links_.empty() ? nullptr : std::ranges::max(links_, {}, rank);
  if (rank(best) <= rank(plugin_)) return;
  if (std::exchange(plugin_, nullptr)) tell_(reconcile::ManagerLost{});
  plugin_ = best;
  last_complaint_.clear();
  tell_(wire::Message(*best->manager));
}

void PluginServer::send(const wire::Collect& collect) {
  if (!plugin_) return;
  plugin_->collect = wire::encode(collect);
  flush(plugin_);
}

void PluginServer::send(const wire::Tables& tables) {
  const std::string frame = wire::encode(tables);
  for (const Shared& link : links_) {
    if (!link->manager) continue;
    link->tables = frame;
    flush(link);
  }
}

void PluginServer::flush(const Shared& link) {
  if (!link->outgoing.empty() || (link->collect.empty() && link->tables.empty())) return;
  link->outgoing = std::exchange(link->collect, {}) + std::exchange(link->tables, {});
  asio::async_write(link->socket, asio::buffer(link->outgoing),
                    [this, link](std::error_code error, std::size_t) {
                      std::string().swap(link->outgoing);
                      error ? drop(link, "it closed the connection") : flush(link);
                    });
}

void PluginServer::tidy(TimePoint now) {
  for (const Shared& link : std::list(links_)) {
    // With bytes waiting, the silence was our own.
    std::error_code ignored;
    if (now - link->heard > silence_limit && link->socket.available(ignored) == 0) {
      drop(link, "nothing has been heard from it");
    }
  }
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the caller's pointer may be one that is reset here
void PluginServer::drop(Shared link, const std::string& why) {
  if (links_.remove(link) == 0) return;
  std::error_code ignored;
  link->socket.close(ignored);
  complain((link == plugin_ ? "lost the plugin: " : "dropped a connection to the plugin's socket: ") + why);
  if (link != plugin_) return;
  // It keeps its place until the core has heard, so that no successor is taken for it.
  asio::post(acceptor_.get_executor(), [this, link] {
    if (plugin_ != link) return;
    plugin_.reset();
    tell_(reconcile::ManagerLost{});
    follow_the_best();
  });
}

// A plugin that is refused tries again ten times a second.
void PluginServer::complain(const std::string& text) {
  if (std::exchange(last_complaint_, text) != text) log(Level::warning, text);
}

}  // namespace ibshare::service
