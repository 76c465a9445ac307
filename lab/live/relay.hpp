#pragma once

#include <map>

#include "lab/live/interposer.hpp"

namespace ibshare::lab {

// Looks like ibsim to libumad2sim, and like its clients to ibsim. It never blocks on either.
class Relay {
 public:
  // `door` is bound to NAME:ctl, and ibsim listens under `ibsim_name`.
  Relay(SimSocket door, std::string name, std::string ibsim_name, const Engine& engine, Agents& agents);

  // Adds what to wait for, and returns the latest time to call serve().
  TimePoint prepare(PollSet& polls);
  // With the set that prepare() filled. True if a MAD moved.
  bool serve(const PollSet& polls, TimePoint now);

 private:
  struct Client {
    std::uint32_t process = 0;
    bool manager = false;
    std::uint32_t slot = 0;
    SimSocket control;  // to ibsim
    SimSocket ibsim;
    SimSocket program;
    std::optional<Interposer> interposer;  // once ibsim has given it a slot
    std::multimap<TimePoint, SimMad> delayed;
    std::size_t first_poll = 0;  // of its three in the poll set
  };
  using Clients = std::map<std::string, Client>;  // by the name of their control socket

  void on_request(const std::string& sender, SimControl message);
  Result<> enrol(const std::string& sender, SimControl message);
  // False if the client is to be forgotten.
  bool on_reply(const std::string& sender, Client& client, SimControl message);
  bool attach(Client& client, const SimControl& reply);
  static bool exchange(Client& client, const PollSet& polls, TimePoint now);
  Clients::iterator release(Clients::iterator client);
  void release_dead();
  [[nodiscard]] std::string inbox_of(const Client& client) const;

  SimSocket door_;
  std::string name_;
  std::string ibsim_name_;
  const Engine& engine_;
  Agents& agents_;
  Clients clients_;
  std::uint32_t last_id_ = 0;
  std::size_t door_poll_ = 0;
  TimePoint next_roll_call_{};
};

// What ibsim calls a node in the file that format_topology() writes.
std::string ibsim_node_name(const Node& node);

}  // namespace ibshare::lab
