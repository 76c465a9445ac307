#pragma once

#include "fabric/finding.hpp"
#include "insight/names.hpp"
#include "service/view.hpp"

namespace ibshare::service {

// Empty until there is a plan. Valid as long as the view.
std::optional<Status> scene_of(const View& view);

// The daemon's own findings together with those about the fabric, in order of stage.
ibshare::Findings diagnose(const View& view);

}  // namespace ibshare::service
