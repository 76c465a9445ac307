#pragma once

#include "insight/trees.hpp"

namespace ibshare::insight {

// From the least to the most alarming.
enum class Condition : std::uint8_t { unknown, idle, sending, contended, victim, wrong_sl, under_guarantee };
inline constexpr std::array<std::string_view, 7> condition_names{
    "unknown", "idle", "sending", "contended", "victim", "wrong-sl", "under-guarantee"};

struct TenantGlance {
  TenantId tenant{};
  Condition condition{};
  PortId bottleneck = no_port;  // a link where it wants more
  bool victim = false;
};

struct LinkGlance {
  PortId port{};
  Gbps gbps = 0;
  double utilization = 0;
  bool waiting = false;
  const Tree* tree = nullptr;  // if the link is a root
};

// Every tenant: those in trouble first, then the busiest.
std::vector<TenantGlance> glance_at_tenants(const Status& status, std::span<const Tree> trees);

// At most `count`: roots in the order of `trees`, then the fullest of the rest.
std::vector<LinkGlance> hottest_links(const Status& status, std::span<const Tree> trees, std::size_t count);

}  // namespace ibshare::insight
