#pragma once

#include <span>

#include "control/report.hpp"
#include "fabric/port_key.hpp"
#include "fabric/sweep.hpp"
#include "plan/deployment.hpp"
#include "usage/history.hpp"

namespace ibshare::usage {

// Turns host ports' byte counters into tenants' usage. It keeps each counter's own value with the totals, so
// a ledger that was stored at any time catches up exactly, however many readings it has missed.
class Ledger {
 public:
  explicit Ledger(Limits limits = {}) : limits_(limits) {}

  // The report is of the same sweep.
  void take(const Deployment& model, const control::Report& report, std::span<const SentTotal> totals,
            Now now);
  // The report has held for this long.
  void note_shortfalls(const Deployment& model, const control::Report& report, Duration time);

  [[nodiscard]] History history() const;
  [[nodiscard]] double until() const { return until_; }

  // ledger_file.cpp. Damage is bad input, and the format of a later release a refusal.
  [[nodiscard]] std::string serialise() const;
  static Result<Ledger> parse(std::string_view text, const std::string& file);

 private:
  struct Counter {
    std::uint64_t bytes = 0;
    std::string owner;            // the innermost tenant that all its traffic was within
    std::optional<TimePoint> at;  // empty if the reading is from the file
    Duration interval{};          // before that reading
    std::uint64_t moved = 0;      // in that interval
  };

  void turn_page(const Deployment& model, double unix_time);
  void credit(const std::string& tenant, const Tally& tally);
  static Tally advance(Counter& counter, const SentTotal& total);

  Limits limits_;
  History closed_;
  Period open_;
  double until_ = 0;
  std::map<PortKey, Counter> counters_;
};

}  // namespace ibshare::usage
