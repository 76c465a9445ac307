#pragma once

#include <memory>

#include "service/view.hpp"

namespace prometheus {
class Exposer;
}

namespace ibshare::service {

// Serves /metrics over HTTP from threads of its own. A scrape waits for the event loop to call serve(), so
// the figures are fresh, and cost nothing while nobody asks.
class MetricsServer {
 public:
  MetricsServer();
  ~MetricsServer();
  MetricsServer(const MetricsServer&) = delete;
  MetricsServer& operator=(const MetricsServer&) = delete;

  // Does nothing unless a port is configured.
  Result<> listen(const MetricsConfig& config);
  // On the loop's thread.
  void serve(const View& view);

 private:
  class Mailbox;
  std::shared_ptr<Mailbox> mailbox_;
  std::unique_ptr<prometheus::Exposer> exposer_;
};

}  // namespace ibshare::service
