#pragma once

#include "control/contention.hpp"
#include "control/report.hpp"

namespace ibshare::control {

// Puts a step's findings into the terms that an operator asks in.
class Reporter {
 public:
  Report describe(const Deployment& model, const Readings& readings, const Contention& contention,
                  std::span<SenderMemory* const> memories, const ByTenant<Range>& totals,
                  const ByPort<Gbps>& loads);
  void carry(const Renumbering& ids) { ids.carry(periods_short_, periods_outside_); }

 private:
  void find_broken_guarantees(Report& report, bool replanned);
  void find_outside_traffic(const Deployment& model, const Readings& readings, Report& report,
                            bool replanned);

  std::map<std::pair<PortId, TenantId>, int> periods_short_;
  std::map<TenantId, int> periods_outside_;
};

}  // namespace ibshare::control
