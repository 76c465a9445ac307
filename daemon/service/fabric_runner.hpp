#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "collect/collector.hpp"
#include "discover/discover.hpp"
#include "discover/probe.hpp"
#include "service/config.hpp"
#include "service/mad_worker.hpp"
#include "service/store.hpp"

namespace ibshare::service {

// Runs jobs on a local port, through libibumad. The port is opened by the first job.
class FabricRunner final : public JobRunner {
 public:
  // The configuration must outlive it.
  explicit FabricRunner(const Config& config) : config_(config), store_(config.state_dir) {}

  Outcome run(const Job& job) override;
  void cancel() override;
  void resume() override;

  // For any thread. The keys take effect with the next job.
  void set_keys(mad::Keys keys);
  // For any thread: the steps done in the sync under way, and their total.
  [[nodiscard]] std::pair<std::size_t, std::size_t> progress() const { return {done_, total_}; }

 private:
  Result<> open(Guid manager_port);
  Result<> prepare(Guid manager_port);
  Result<> follow_local_port();
  void use_site(const std::shared_ptr<const Subnet>& site);

  Result<Probed> carry_out(const ProbeJob& job);
  Result<Synced> carry_out(const SyncJob& job);
  Result<Previewed> carry_out(const PreviewJob& job);
  Result<Watched> carry_out(const WatchJob& job);
  Result<> rediscover(Watched& watched);
  wire::Readings sweep(const WatchJob& job);

  const Config& config_;
  Store store_;
  std::atomic<std::size_t> done_ = 0;
  std::atomic<std::size_t> total_ = 0;

  std::mutex mutex_;  // for these two, and for making the engine
  bool cancelled_ = false;
  std::optional<mad::Keys> new_keys_;

  std::unique_ptr<mad::UmadTransport> transport_;
  std::unique_ptr<mad::PortWatch> port_watch_;
  bool reopen_ = false;
  std::unique_ptr<mad::Engine> engine_;
  std::unique_ptr<discover::Prober> prober_;
  std::shared_ptr<const Subnet> writer_site_;
  std::unique_ptr<apply::Writer> writer_;

  // Without the plugin.
  std::shared_ptr<const Subnet> collector_site_;
  std::unique_ptr<collect::Collector> collector_;
  std::unique_ptr<discover::Discovery> discovery_;
  std::unique_ptr<discover::ChangeDetector> detector_;
  TimePoint next_discovery_{};
  std::uint64_t serial_ = 0;
};

}  // namespace ibshare::service
