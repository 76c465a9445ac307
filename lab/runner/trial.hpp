#pragma once

#include "lab/runner/run.hpp"
#include "lab/runner/workload.hpp"

// A policy on an operator's own fabric, with drawn traffic: what it asks, and what comes of it.
namespace ibshare::lab {

struct TrialOptions {
  std::uint64_t seed = 1;
  bool on_sl0 = false;  // jobs ignore their tenant's SL
  double hops = 1e8;    // of packets over links: about what both runs may take together
  std::function<void(std::string_view what, double done)> progress = [](std::string_view, double) {};
};

struct Trial {
  // Of a tenant's own senders, without those of tenants nested in it.
  struct Rates {
    TenantId tenant{};
    std::size_t senders = 0;
    Gbps asked = 0;
    Gbps managed = 0;
    Gbps unmanaged = 0;
  };

  Pattern pattern{};
  std::size_t streams = 0;     // that were drawn
  Part part;                   // that was simulated
  std::vector<Rates> tenants;  // those that send in it
  bool deadlocked = false;     // in either run, so the rates say nothing of the policy

  [[nodiscard]] Rates total() const;
  // The part of all traffic that went to the wrong tenant: half the sum of |its share - its share asked|.
  [[nodiscard]] double misplaced(Gbps Rates::*run) const;
};

// The lab's devices as a deployment's subnet offers them, with its policy and no traffic.
Scenario scenario_of(const Deployment& deployment, std::string policy_text);

// `scenario` is that of the deployment.
Result<Trial> run_trial(Scenario scenario, const Deployment& deployment, Pattern pattern,
                        const TrialOptions& options);

}  // namespace ibshare::lab
