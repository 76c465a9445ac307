#pragma once

#include <atomic>
#include <mutex>

#include "discover/probe.hpp"
#include "intent/config.hpp"
#include "intent/store.hpp"
#include "runner/jobs.hpp"
#include "runner/lookout.hpp"

namespace ibshare::runner {

// Carries out jobs with MADs. run() belongs to one thread, and the rest is for any.
class Runner {
 public:
  // All three must outlive it. The first job opens the uplink.
  Runner(const Config& config, intent::Disk& disk, Uplink& uplink)
      : config_(config), store_(disk, config.state_dir), uplink_(uplink), site_files_(config, disk) {}

  Outcome run(const Job& job);
  // While it is set, jobs skip what they have not yet sent.
  void set_cancelled(bool cancelled);
  // The keys take effect with the next job.
  void set_keys(mad::Keys keys);
  // The steps done in the sync under way, and their total.
  [[nodiscard]] std::pair<std::size_t, std::size_t> progress() const { return {done_, total_}; }

 private:
  Result<> open(Guid manager_port);
  Result<> prepare(Guid manager_port);
  void use_site(const std::shared_ptr<const Subnet>& site);
  void protect_first(const std::shared_ptr<const Deployment>& deployment);
  apply::SyncReport learn_from(apply::SyncReport report);
  void keep_tables(const std::shared_ptr<const Deployment>& deployment, const apply::SyncReport& report);

  Result<Done> carry_out(const ProbeJob& job);
  Result<Done> carry_out(const SyncJob& job);
  Result<Done> carry_out(const PreviewJob& job);
  Result<Done> carry_out(const WatchJob& job);
  Result<Done> carry_out(const NamesJob& job);

  const Config& config_;
  intent::Store store_;
  Uplink& uplink_;
  SiteFiles site_files_;
  SiteTables site_tables_;
  std::atomic<std::size_t> done_ = 0;
  std::atomic<std::size_t> total_ = 0;

  std::mutex mutex_;  // for these two, and for making the engine
  bool cancelled_ = false;
  std::optional<mad::Keys> new_keys_;

  bool reopen_ = false;
  std::optional<mad::Engine> engine_;
  std::optional<discover::Prober> prober_;
  std::shared_ptr<const Subnet> writer_site_;
  std::optional<apply::Writer> writer_;
  std::weak_ptr<const Deployment> order_source_;
  std::size_t next_name_ = 0;
  std::weak_ptr<const Deployment> tables_source_;
  std::shared_ptr<const wire::Tables> tables_;

  std::optional<Lookout> lookout_;  // without the plugin
};

}  // namespace ibshare::runner
