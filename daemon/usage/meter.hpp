#pragma once

#include "intent/config.hpp"
#include "intent/disk.hpp"
#include "usage/ledger.hpp"

namespace ibshare::usage {

// Keeps the ledger, and its file. Nothing that goes wrong here stops the daemon: it becomes a warning.
class Meter {
 public:
  // Both must outlive it. Reads the file, and writes nothing before the first reading.
  Meter(const Config& config, intent::Disk& disk) : config_(config), disk_(disk) { load(); }

  // Only while this daemon holds the state directory, or observes.
  void take(const Deployment& model, const control::Report& report, std::span<const SentTotal> totals,
            Now now);
  // Stores what is not yet stored, unless another daemon may have taken over.
  void close(TimePoint now);

  [[nodiscard]] std::shared_ptr<const Usage> usage() const;

 private:
  [[nodiscard]] bool unbroken(TimePoint now) const;
  void load();
  void store(TimePoint now);

  const Config& config_;
  intent::Disk& disk_;
  Ledger ledger_;
  std::shared_ptr<const Tallies> stored_ = std::make_shared<const Tallies>();
  std::optional<std::size_t> file_hash_;
  std::optional<TimePoint> last_reading_;
  TimePoint next_store_{};
  TimePoint next_copy_{};
  std::optional<Error> damage_;
  bool set_aside_ = true;
  std::optional<Error> unreadable_;  // so it is not overwritten either
  std::optional<Error> unwritten_;
};

}  // namespace ibshare::usage
