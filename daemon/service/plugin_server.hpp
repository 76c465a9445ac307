#pragma once

#include <functional>
#include <list>

#include "service/access.hpp"
#include "service/event_loop.hpp"
#include "wire/messages.hpp"

namespace ibshare::service {

// The daemon's end of the plugin's socket. A connection becomes the plugin by its first Manager message, and
// only while there is no other, so nothing that connects can unseat the real one.
class PluginServer {
 public:
  struct Events {
    std::function<Result<>(wire::Message)> message;  // an error drops the plugin
    std::function<void()> lost;
    std::function<void(Error)> wrong_version;
  };

  // An OpenSM that is silent this long may have lost its mastership without our knowing.
  static constexpr std::chrono::seconds silence_limit{10};

  PluginServer(EventLoop& loop, wire::UniqueFd listener, AccessRules rules, Events events);

  // Never waits. A frame that has not started to go out is replaced by the next of its kind.
  void send(const wire::Collect& collect);
  void send(const wire::Tables& tables);
  // Drops connections that have gone silent or broken.
  void tidy(TimePoint now);

 private:
  struct Link {
    wire::Connection connection;
    TimePoint heard;
    Watch watch;
    std::string collect;
    std::string tables;
    bool broken = false;
  };

  void accept();
  void serve(Link& link);
  Result<> receive(Link& link);
  static void flush(Link& link);
  void drop(Link& link, const std::string& why);
  void complain(const std::string& text);

  EventLoop& loop_;
  wire::UniqueFd listener_;
  AccessRules rules_;
  Events events_;
  Watch accepting_;
  std::list<Link> links_;
  Link* plugin_ = nullptr;
  std::string last_complaint_;
};

}  // namespace ibshare::service
