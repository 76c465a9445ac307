#pragma once

#include "plan/deployment.hpp"
#include "service/config.hpp"
#include "service/finding.hpp"
#include "wire/messages.hpp"

namespace ibshare::service {

// Whether it is safe to write beside this subnet manager.
Findings check_manager(const wire::Manager& manager, const Config& config);

// What a plan cannot deliver on its site, and whether its SLs would survive a failover.
Findings check_deployment(const Deployment& deployment, const wire::Manager& manager, const Config& config);

// "leaf1/3, leaf1/4, leaf2/1 and 9 more"
std::string some_ports(const Fabric& fabric, const std::vector<PortId>& ports);

}  // namespace ibshare::service
