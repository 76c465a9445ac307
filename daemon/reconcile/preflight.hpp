#pragma once

#include "discover/manager.hpp"
#include "reconcile/status.hpp"

namespace ibshare::reconcile {

// Whether it is safe to write beside this subnet manager.
Findings check_manager(const wire::Manager& manager, const Config& config);

// What the subnet manager is doing, as seen without the plugin.
Findings check_activity(discover::Activity activity);

// What a plan cannot deliver on its site, and whether its SLs would survive a failover.
Findings check_deployment(const Deployment& deployment, const wire::Manager& manager, const Config& config);

// What the last sync left undone.
Findings check_sync(const apply::SyncReport& report, const Fabric& fabric, const Config& config);

}  // namespace ibshare::reconcile
