#pragma once

#include <map>

#include "control/contention.hpp"

namespace ibshare::control {

inline constexpr double shortest_timer = 2;

// A flow that CC holds or could hold, reduced to what its timer depends on.
struct Throttled {
  std::size_t flow = 0;
  Gbps offer = 0;
  double packets_per_tick = 0;            // at its offer, for each of its limiters
  bool held = false;                      // by one of the priced roots
  bool news = true;                       // false where a new plan leaves its offer as it was
  std::vector<plan::Sender::Use> priced;  // the marking roots that it crosses
};

struct Price {
  double probability = 0;  // at which the root should end up marking
  double ceiling = 0;      // at which it marks while over its threshold
};

// Sets each switch's marking rate from its heaviest sender, and each root's price as a part of that.
class Pricer {
 public:
  // By root. Roots that no throttled flow crosses have no price.
  std::vector<Price> choose(const Deployment& model, const Readings& readings, const Contention& contention,
                            std::span<const Throttled> flows, Adjustments& out);
  void carry(const Renumbering& ids);

  struct RootMemory {
    double probability = 0;
    double duty = 0;          // the part of the time that it should spend over its threshold
    double harmful_duty = 1;  // at which its queue last backed up into bystanders
    int periods_unchanged = 0;
  };

 private:
  struct TunedSwitch {
    std::shared_ptr<const SwitchCc> settings;
    int periods_unpriced = 0;
  };

  std::map<PortId, RootMemory> roots_;
  std::map<NodeId, TunedSwitch> switches_;
};

}  // namespace ibshare::control
