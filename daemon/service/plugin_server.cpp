#include "service/plugin_server.hpp"

#include <algorithm>
#include <asio/post.hpp>
#include <asio/read.hpp>
#include <asio/write.hpp>

#include "service/log.hpp"
#include "wire/frame.hpp"

namespace ibshare::service {
namespace {

constexpr std::size_t max_plugin_links = 8;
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
    drop(*std::ranges::find_if(links_, [&](const Shared& link) { return link != plugin_; }),
         "too many connections");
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
      wire::frame_size(link->incoming, link == plugin_ ? wire::max_plugin_frame_bytes : max_greeting_bytes);
  if (!plugin_ &&
      wire::frame_version(link->incoming).value_or(wire::protocol_version) != wire::protocol_version) {
    tell_(reconcile::PluginRefused{{{}, "the plugin uses " + size.error().what, size.error().remedy}});
  }
  if (!size || *size > link->incoming.size()) return size;
  IBSHARE_TRY(message, wire::decode(std::exchange(link->incoming, {})));
  if (link != plugin_) {
    if (!std::holds_alternative<wire::Manager>(message)) return fail({}, "it did not introduce itself", "");
    if (plugin_) {
      return fail({}, "another OpenSM is connected", "give each subnet its own IBSHARE_RUN_DIR and ibshared");
    }
    plugin_ = link;
    last_complaint_.clear();
  }
  tell_(std::move(message));
  return wire::frame_header_bytes;
}

void PluginServer::send(const wire::Collect& collect) {
  if (!plugin_) return;
  plugin_->collect = wire::encode(collect);
  flush(plugin_);
}

void PluginServer::send(const wire::Tables& tables) {
  if (!plugin_) return;
  plugin_->tables = wire::encode(tables);
  flush(plugin_);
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
  asio::post(acceptor_.get_executor(), [this] {
    plugin_.reset();
    tell_(reconcile::ManagerLost{});
  });
}

// A plugin that is refused tries again ten times a second.
void PluginServer::complain(const std::string& text) {
  if (std::exchange(last_complaint_, text) != text) log(Level::warning, text);
}

}  // namespace ibshare::service
