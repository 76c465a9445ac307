#pragma once

#include "control/contention.hpp"
#include "control/report.hpp"

namespace ibshare::control {

// The limiters' unit is deduced, not documented. So before the loop relies on them, one busy port is given a
// limit a little under its rate, and its counters must then show just that rate.
class LimiterTrial {
 public:
  struct Test {
    Flow::Key flow;
    Gbps limit = 0;  // for each SL
    double sls = 1;
    int periods = 0;  // for which the port has held it
  };

  // `wanted` has the limit that the loop would give each flow. `settings_held`: the devices had confirmed the
  // last settings before these readings.
  void step(const Deployment& model, const Readings& readings, const Contention& contention,
            std::span<const Gbps> wanted, bool settings_held);
  void carry(const Renumbering& ids);

  [[nodiscard]] bool passed() const { return passed_; }
  [[nodiscard]] const std::optional<Test>& test() const { return test_; }
  // From the third failure on, until a later trial passes.
  [[nodiscard]] std::optional<LimiterFault> fault() const;

 private:
  void judge(const Readings& readings, const Flow* flow);
  void begin(const Deployment& model, const Readings& readings, const Contention& contention,
             std::span<const Gbps> wanted);

  bool passed_ = false;
  std::optional<Test> test_;
  int failures_ = 0;
  LimiterFault last_{no_port};  // the outcome of the last test
  int pause_ = 0;               // periods until the next test
};

}  // namespace ibshare::control
