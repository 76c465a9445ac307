#include "cli/probe_outlook.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "cli/output.hpp"

namespace ibshare::cli {
namespace {

// What every port of the fabric offers, which is what its weakest does.
struct Weakest {
  explicit Weakest(const Inventory& inventory) {
    for (const auto& [kind, ports] : inventory.groups) {
      const int usable = kind.sl2vl ? std::min(kind.lanes, kind.low_entries) : 1;
      lanes = std::clamp(usable, 1, lanes);
      in_use = std::min(in_use, kind.lanes);
      int& offered = kind.on_switch ? switch_lanes : adapter_lanes;
      offered = std::min(offered, kind.lanes_offered);
      counters &= kind.counters && kind.extended_counters;
      waits &= kind.wait_counter || !kind.on_switch;
      cc &= kind.cc;
      vendor_cc |= kind.vendor_cc;
      if (kind.on_switch) continue;
      hosts += ports.size();
      throttled += kind.cc ? ports.size() : 0;
      limited += kind.rate_limiters ? ports.size() : 0;
      capped += kind.cc || kind.rate_limiters ? ports.size() : 0;
      per_sl &= kind.per_sl_counters;
    }
  }

  int lanes = 15;  // that can be given weights
  int in_use = 15;
  int switch_lanes = 15;  // offered
  int adapter_lanes = 15;
  bool counters = true;
  bool waits = true;
  bool per_sl = true;
  bool cc = true;
  bool vendor_cc = false;
  // Host ports: all, with CC, with rate limiters, and with either.
  std::size_t hosts = 0;
  std::size_t throttled = 0;
  std::size_t limited = 0;
  std::size_t capped = 0;
};

constexpr const char* use_limiters = "set 'rate_limiters: true' in ibshared.yaml";

std::vector<std::string> for_more_lanes(const Weakest& fabric) {
  const auto option = [](int lanes) {
    return fmt::format("'max_op_vls {}' in the subnet manager's options",
                       std::bit_width(static_cast<unsigned>(lanes)));
  };
  const int offered = std::min({fabric.switch_lanes, fabric.adapter_lanes, 8});
  if (fabric.in_use < offered)
    return {fmt::format("set {} for {} lanes, which divide each port's buffer among them", option(offered),
                        offered)};
  if (const int most = std::min(fabric.switch_lanes, 8); fabric.in_use < most) {
    return {
        fmt::format("for {} lanes, raise the adapters' in their firmware (NVIDIA's: NUM_OF_VL in mlxconfig), "
                    "and allow them with {}",
                    most, option(most))};
  }
  return {};
}

Outlook for_weights(const Weakest& fabric) {
  Outlook out{"weights",
              fabric.lanes == 1 ? "Some links have no lanes to divide."
                                : fmt::format("Lanes divide a link among up to {} tenants.", fabric.lanes),
              for_more_lanes(fabric)};
  if (fabric.cc) {
    out.what += " Congestion control divides it among more.";
  } else {
    out.what += " Tenants that share a lane divide it by their numbers of input ports.";
  }
  if (fabric.limited == fabric.hosts) {
    out.what += " Rate limiters can hold any number to their weights.";
    out.improve.insert(out.improve.begin(), use_limiters);
  }
  return out;
}

Outlook for_guarantees(const Weakest& fabric, bool adaptive) {
  Outlook out{"guarantees",
              fabric.lanes == 1
                  ? "On some links no tenant can have a lane of its own."
                  : fmt::format("On each link, {} a lane of its own; the last lane is for all others.",
                                counted(fabric.lanes - 1, "guaranteed tenant can have",
                                        "guaranteed tenants can each have")),
              for_more_lanes(fabric)};
  if (adaptive) out.what += " Routing is adaptive, so a guarantee is reserved on every shortest path.";
  out.what += " Past the first switch, lanes go by SL alone.";
  if (fabric.limited == fabric.hosts) {
    out.improve.insert(out.improve.begin(), use_limiters);
  } else {
    out.improve.emplace_back("start every job on its tenant's SL ('ibshare env')");
  }
  return out;
}

Outlook for_caps(const Weakest& fabric) {
  if (fabric.throttled == fabric.hosts)
    return {"caps", "Congestion control can hold them on every host port."};
  Outlook out{"caps",
              fabric.capped == 0
                  ? "Nothing can hold them: no adapter has standard congestion control or rate limiters."
              : fabric.capped == fabric.hosts ? "Rate limiters can hold them, once they are turned on."
                                              : fmt::format("They can be held on only {} of {} host ports.",
                                                            fabric.capped, fabric.hosts)};
  if (fabric.vendor_cc) out.what += " IBShare does not drive the vendor's congestion control.";
  if (fabric.limited > 0) out.improve.emplace_back(use_limiters);
  if (fabric.capped < fabric.hosts)
    out.improve.emplace_back("see whether newer firmware gives the adapters either");
  return out;
}

Outlook for_monitoring(const Weakest& fabric) {
  if (!fabric.counters) {
    return {"monitoring",
            "Some devices give no 64-bit counters, so rates there are unknown, and shares stay as planned.",
            {"check with 'perfquery -x LID'; this host must be a full member of the default partition"}};
  }
  return {
      "monitoring",
      fmt::format("Rates can be measured by port{}.{}", fabric.per_sl ? " and by SL" : ", but not by SL",
                  fabric.waits ? "" : " Some switches do not count PortXmitWait, which shows congestion.")};
}

}  // namespace

std::vector<Outlook> outlook_of(const Inventory& inventory) {
  const Weakest fabric(inventory);
  return {for_weights(fabric), for_guarantees(fabric, inventory.adaptive), for_caps(fabric),
          for_monitoring(fabric)};
}

}  // namespace ibshare::cli
