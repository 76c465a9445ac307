#pragma once

#include "intent/config.hpp"
#include "runner/uplink.hpp"

namespace ibshare::service {

// A local port, through libibumad, with its events from libibverbs.
class LocalUplink final : public runner::Uplink {
 public:
  // The configuration must outlive it.
  explicit LocalUplink(const Config& config) : config_(config) {}

  Result<mad::Transport*> open(Guid manager_port) override;
  bool disturbed() override { return (watch_ && !watch_->read().empty()) || transport_->broken(); }
  Result<> reopen() override;
  [[nodiscard]] mad::LocalPort port() const override { return transport_->local_port(); }
  Result<discover::Discovery> discover(mad::Engine& engine) override {
    return discover::discover(*transport_, engine);
  }

 private:
  const Config& config_;
  std::unique_ptr<mad::UmadTransport> transport_;
  std::unique_ptr<mad::PortWatch> watch_;
};

}  // namespace ibshare::service
