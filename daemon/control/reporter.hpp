#pragma once

#include "control/contention.hpp"
#include "control/report.hpp"
#include "control/sender_memory.hpp"

namespace ibshare::control {

// Puts a step's findings into the terms that an operator asks in.
class Reporter {
 public:
  void update(const Deployment& model, const Readings& readings, const Contention& contention,
              std::span<SenderMemory* const> memories, const ByPort<Gbps>& loads);

  Report report;

 private:
  void find_broken_guarantees();

  std::map<std::pair<PortId, TenantId>, int> periods_short_;
};

}  // namespace ibshare::control
