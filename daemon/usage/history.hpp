#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/result.hpp"

// What tenants have sent, and when. Plain values.
namespace ibshare::usage {

struct Tally {
  std::uint64_t bytes = 0;
  std::uint64_t estimated_bytes = 0;  // those among them that no counter showed to be this tenant's
  std::uint64_t short_ms = 0;         // below its guarantee while it wanted more

  Tally& operator+=(const Tally& more);
  bool operator==(const Tally&) const = default;
};

// By tenant, or by one of these, which no tenant can be called.
using Tallies = std::map<std::string, Tally>;
inline const std::string unattributed = "-";
inline const std::string forgotten = "-forgotten";

// From its start to the next one's. Bytes are under the innermost tenant only.
struct Period {
  std::int64_t start = 0;  // Unix time
  Tallies tallies;
};
using History = std::vector<std::shared_ptr<const Period>>;  // oldest first

struct Limits {
  std::size_t bytes = 2 << 20;  // of the history as it is stored, unless one period alone is larger
  std::size_t removed_tenants = 10'000;
};

// As one period that starts where the one that holds `since` does. Bytes include those of nested tenants.
Period sum(const History& history, double since = 0);
// Joins periods as they age, and sooner if the history is too large. No total changes.
void thin(History& history, std::int64_t now, std::size_t max_bytes);
// Keeps the removed tenants that sent last. The others' bytes stay with their parents, or are `forgotten`.
void forget(History& history, const std::function<bool(const std::string&)>& exists, std::size_t kept);

// Empty for a tenant that is in no other.
std::string parent_of(const std::string& tenant);

// What queries see.
struct Usage {
  History history;
  double until = 0;  // the Unix time of the last reading
  // The totals on disk, which no crash can take back.
  std::shared_ptr<const Tallies> stored = std::make_shared<const Tallies>();
  std::vector<Error> warnings;
};

}  // namespace ibshare::usage
