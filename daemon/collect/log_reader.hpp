#pragma once

#include <optional>
#include <vector>

#include "fabric/sweep.hpp"
#include "fabric/topology.hpp"
#include "mad/congestion_attributes.hpp"

namespace ibshare::collect {

// Picks what is new out of one switch's congestion log, which is a ring that keeps its old entries.
class LogReader {
 public:
  // Empty if nothing was marked, and for the first reading, whose age is unknown.
  std::optional<CongestionLog> advance(const Fabric& fabric, NodeId node, mad::SwitchLog log);

 private:
  std::optional<std::vector<mad::SwitchLog::Entry>> last_;
};

}  // namespace ibshare::collect
