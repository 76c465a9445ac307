#pragma once

#include "reconcile/status.hpp"

namespace ibshare::reconcile {

// Whether it is safe to write beside this subnet manager.
Findings check_manager(const wire::Manager& manager, const Config& config);

// What a plan cannot deliver on its site, and whether its SLs would survive a failover.
Findings check_deployment(const Deployment& deployment, const wire::Manager& manager, const Config& config);

// What the last sync left undone.
Findings check_sync(const apply::SyncReport& report, const Fabric& fabric, const Config& config);

}  // namespace ibshare::reconcile
