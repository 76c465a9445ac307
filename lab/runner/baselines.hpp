#pragma once

#include <map>

#include "lab/engine/engine.hpp"
#include "lab/runner/scenario.hpp"
#include "plan/allocation.hpp"

// What IBShare is compared with. Each is as good as its kind can be.
namespace ibshare::lab {

// Holds each tenant, on every link, to what it would get with all tenants busy. Senders pace themselves
// perfectly, and divide their tenant's share the moment one of them starts or stops.
class Reservation {
 public:
  Reservation(const Scenario& scenario, Engine& engine) : scenario_(scenario), engine_(engine) {}

  // Adds the flows to the engine. Follow it with reserve().
  void add(const FlowGroup& group);
  // Sets the shares aside anew.
  void reserve(const Deployment& model);
  // Sets every flow's rate for the engine's present time, and returns when to do so again.
  Picos pace();

 private:
  struct Paced {
    Flow flow;
    FlowHandle handle;
    std::string tenant;
    plan::Sender sender;
  };

  const Scenario& scenario_;
  Engine& engine_;
  std::vector<plan::SharedLink> shares_;  // one for each tenant on each link that it uses
  std::vector<Paced> flows_;
};

// One SL2VL map and one arbitration table for all tenants on every port, and no congestion control: what
// OpenSM's qos_sl2vl and qos_vlarb_low options can do.
Settings fabric_wide_settings(const Deployment& model);

}  // namespace ibshare::lab
