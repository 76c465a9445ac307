#pragma once

#include "opensm-plugin/opensm.h"
#include "wire/messages.hpp"

namespace ibshare::plugin {

LinkType link_type(const ibshare_link& link);

// Gathers a visit of OpenSM's tables. What refers to a node that was not added is left out.
class SnapshotBuilder {
 public:
  void add(const ibshare_node& node);
  void add(const ibshare_port& port);
  void add_site_sl(std::uint8_t sl) { snapshot_.site_sls.set(sl % sl_count); }
  void add_member(std::uint16_t pkey, PortKey name);
  wire::Snapshot finish();

 private:
  wire::Snapshot snapshot_;
};

}  // namespace ibshare::plugin
