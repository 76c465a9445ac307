#pragma once

#include "insight/finding.hpp"
#include "insight/scene.hpp"
#include "service/view.hpp"

namespace ibshare::service {

// Empty until there is a plan. Valid as long as the view.
std::optional<insight::Scene> scene_of(const View& view);

// The daemon's own findings together with those about the fabric, in order of stage.
insight::Findings diagnose(const View& view);

}  // namespace ibshare::service
