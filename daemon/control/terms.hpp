#pragma once

#include "estimate/bundles.hpp"
#include "estimate/lineage.hpp"
#include "estimate/roots.hpp"
#include "estimate/sightings.hpp"

// The estimator's words, in which the controller is written.
namespace ibshare::control {

using estimate::Flow;
using estimate::for_lineage;
using estimate::idle_gbps;
using estimate::ports_of;
using estimate::Range;
using estimate::Readings;
using estimate::Renumbering;
using estimate::Root;
using estimate::Sightings;

}  // namespace ibshare::control
