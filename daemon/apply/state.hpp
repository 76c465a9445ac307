#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "fabric/port_key.hpp"
#include "fabric/settings.hpp"
#include "mad/request.hpp"

namespace ibshare::apply {

// One output port's lane tables as a device holds them.
struct LaneState {
  VlArbTable low;
  VlArbTable high;
  std::vector<Sl2Vl> maps;  // by input port; the first holds for those past the last

  [[nodiscard]] const Sl2Vl& map(unsigned input) const { return maps[input < maps.size() ? input : 0]; }
  // Keeps a single map if all are the same.
  void compact();
  bool operator==(const LaneState&) const = default;
};

// Congestion control attributes in wire form, so that fields IBShare never sets are restored too.
struct CcState {
  mad::Bytes setting;             // SwitchCongestionSetting or CACongestionSetting
  std::vector<mad::Bytes> table;  // an adapter's blocks; empty for one that could not be read

  [[nodiscard]] unsigned table_limit() const;
  bool operator==(const CcState&) const = default;
};

// A switch's congestion setting belongs to its port 0. An empty part is unknown, or not wanted.
struct PortState {
  std::optional<LaneState> lanes;
  std::optional<CcState> cc;
  std::optional<RateLimits> limits;
  bool operator==(const PortState&) const = default;
};

// What each port held before IBShare first wrote to it.
using Originals = std::map<PortKey, PortState>;

// Text whose first line gives the format's version and whose last shows that it is whole.
std::string serialise(const Originals& originals);
// `file` is for messages.
Result<Originals> parse_originals(std::string_view text, const std::string& file);

}  // namespace ibshare::apply
