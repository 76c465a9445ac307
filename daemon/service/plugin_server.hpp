#pragma once

#include <list>

#include "service/access.hpp"
#include "service/server.hpp"

namespace ibshare::service {

// The daemon's end of the plugin's socket. A host may run an OpenSM on each port. The core hears only the one
// that is nearest to mastership, and nothing unseats a master. All get the tables, since any may take over.
class PluginServer {
 public:
  // An OpenSM that is silent this long may have lost its mastership without our knowing.
  static constexpr std::chrono::seconds silence_limit{10};

  PluginServer(Acceptor acceptor, AccessRules rules, Tell tell);

  // None of these waits, or calls back. A frame that has not started to go out is replaced by the next of its
  // kind.
  void send(const wire::Collect& collect);
  void send(const wire::Tables& tables);
  void drop_plugin(const std::string& why) { drop(plugin_, why); }
  // Drops connections that have gone silent.
  void tidy(TimePoint now);

 private:
  struct Link {
    Socket socket;
    TimePoint heard;
    std::string incoming;
    std::string outgoing;  // on its way
    std::string collect;
    std::string tables;
    std::optional<wire::Manager> manager;  // its latest
  };
  using Shared = std::shared_ptr<Link>;

  void serve(Socket socket, const wire::Peer& peer);
  void receive(const Shared& link, std::size_t bytes);
  Result<std::size_t> examine(const Shared& link);
  void follow_the_best();
  void flush(const Shared& link);
  void drop(Shared link, const std::string& why);
  void complain(const std::string& text);

  Acceptor acceptor_;
  AccessRules rules_;
  Tell tell_;
  std::list<Shared> links_;
  Shared plugin_;
  std::string last_complaint_;
};

}  // namespace ibshare::service
