#include "service/local_uplink.hpp"

#include <fmt/core.h>

#include "service/log.hpp"

namespace ibshare::service {

Result<mad::Transport*> LocalUplink::open(Guid manager_port) {
  mad::UmadOptions options{config_.port, {mad::Class::subnet}, config_.pace.timeout};
  if (config_.cc) options.classes.push_back(mad::Class::congestion);
  if (!config_.plugin) options.classes.push_back(mad::Class::performance);
  // A host may have ports on several subnets. OpenSM's own is certain to be on the right one.
  const bool chosen = !config_.port.device.empty() || config_.port.number != 0 || config_.port.guid != Guid{};
  if (!chosen && manager_port != Guid{} && mad::find_local_port({.guid = manager_port})) {
    options.port.guid = manager_port;
  }
  IBSHARE_TRY(transport, mad::UmadTransport::open(options));
  transport_ = std::move(transport);
  watch_ = mad::PortWatch::open(port());
  log(Level::info, fmt::format("local port: {}/{}, {}{}", port().device, port().number,
                               to_string(port().guid), watch_ ? "" : ", without a verbs device"));
  return transport_.get();
}

Result<> LocalUplink::reopen() {
  watch_.reset();
  IBSHARE_CHECK(transport_->reopen());
  if (!port().active) {
    return fail({}, fmt::format("the local port {}/{} is not active", port().device, port().number),
                "check its cable");
  }
  watch_ = mad::PortWatch::open(port());
  return {};
}

}  // namespace ibshare::service
