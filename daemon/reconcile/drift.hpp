#pragma once

#include <set>

#include "fabric/port_key.hpp"

namespace ibshare::reconcile {

// Ports that were found changed. A port that is reset changes too, and word of that comes only at the end of
// the subnet manager's sweep, so no other writer is blamed until a sweep could have ended.
class Suspects {
 public:
  void add(const Fabric& fabric, const std::vector<PortId>& ports, TimePoint now);
  // The subnet manager has written to these nodes.
  void excuse(const std::set<Guid>& nodes);
  // Those whose switch has gained or lost a link.
  void excuse_relinked(const Fabric& before, const Fabric& after);
  // The names of those that have waited long enough, which are then forgotten.
  std::vector<std::string> convict(TimePoint now);

 private:
  struct Suspect {
    PortKey port;
    Guid hub{};  // its switch, or the one that it is plugged into
    std::string name;
    TimePoint until;
  };
  std::vector<Suspect> suspects_;
};

}  // namespace ibshare::reconcile
