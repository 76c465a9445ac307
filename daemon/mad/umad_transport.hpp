#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "mad/local_port.hpp"
#include "mad/request.hpp"
#include "mad/transport.hpp"

namespace ibshare::mad {

struct UmadOptions {
  PortChoice port;
  // Inside OpenSM, never Class::subnet. Under libumad2sim a process may register each class only once.
  std::vector<Class> classes;
  // The engine's. The kernel keeps a request open for a late reply too.
  Duration timeout = std::chrono::milliseconds(200);
};

// The transport for real hardware, and for ibsim through libumad2sim.
class UmadTransport final : public Transport {
 public:
  static Result<std::unique_ptr<UmadTransport>> open(UmadOptions options);
  ~UmadTransport() override;
  UmadTransport(const UmadTransport&) = delete;
  UmadTransport& operator=(const UmadTransport&) = delete;

  // False for a class that was not registered, and while closed.
  bool send(const Packet& packet) override;
  std::optional<Packet> receive(TimePoint deadline) override;
  [[nodiscard]] TimePoint now() const override;

  [[nodiscard]] const LocalPort& local_port() const { return port_; }
  // The device has gone, as after a driver restart. Only reopen() helps.
  [[nodiscard]] bool broken() const { return broken_; }

  // Drain the engine first.
  void close();
  // The same port again, with its present LID and P_Key index.
  Result<> reopen();

 private:
  struct Registration {
    Class kind{};
    int descriptor = -1;
    int agent = -1;
  };

  explicit UmadTransport(UmadOptions options);
  // A descriptor that has a MAD to read, or a negative errno.
  [[nodiscard]] int await(int milliseconds) const;

  UmadOptions options_;
  LocalPort port_;
  std::vector<int> descriptors_;  // two for a multi-plane port
  bool broken_ = false;
  std::vector<Registration> agents_;
  std::vector<std::uint64_t> buffer_;  // libibumad's header and one MAD, aligned
};

}  // namespace ibshare::mad
