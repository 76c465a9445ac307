#pragma once

#include <deque>
#include <optional>
#include <string>

#include "lab/agents/agents.hpp"
#include "lab/live/descriptor.hpp"

// How libumad2sim talks to ibsim: datagrams between abstract Unix sockets.
namespace ibshare::lab {

// On NAME:outSLOT and NAME:inPID. Every field is big-endian, and a LID fills only the first half of its own.
struct SimMad {
  std::uint32_t dlid = 0;
  std::uint32_t slid = 0;
  std::uint32_t dqp = 0;
  std::uint32_t sqp = 0;
  std::uint32_t status = 0;  // an errno, as the kernel would give
  std::uint32_t padding = 0;
  std::uint64_t length = 0;
  Mad mad{};
};

// On NAME:ctl, in host byte order. Each gets one reply.
struct SimControl {
  enum Type : std::uint32_t { error = 0, connect = 1, disconnect = 2, set_manager = 9 };

  std::uint32_t magic = 0xdeadbeef;
  std::uint32_t slot = 0;
  std::uint32_t type = error;
  std::uint32_t length = 0;
  // The rest is laid out for `connect`. `set_manager` has its flag in `id`; other types pass unread.
  std::uint32_t id = 0;  // the client's process going in, its slot coming back
  std::uint32_t qp = 0;
  std::uint32_t manager = 0;
  std::array<char, 52> node{};
};

static_assert(sizeof(SimMad) == 288 && sizeof(SimControl) == 80);

// A datagram socket that never blocks.
class SimSocket {
 public:
  SimSocket() = default;
  static Result<SimSocket> bind(const std::string& name);
  // Whether any process has bound that name.
  static bool exists(const std::string& name);

  [[nodiscard]] int fd() const { return socket_.get(); }
  bool connect(const std::string& name);

  void send_to(const std::string& name, const SimControl& message);
  std::optional<SimControl> receive_control(std::string* sender = nullptr);

  // What the peer has no room for waits here, up to a limit; after that the oldest is lost.
  void send(const SimMad& message);
  void flush();
  [[nodiscard]] std::size_t backlog() const { return unsent_.size(); }
  std::optional<SimMad> receive();

 private:
  Descriptor socket_;
  std::deque<SimMad> unsent_;
};

}  // namespace ibshare::lab
