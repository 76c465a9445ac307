#pragma once

#include <bitset>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "fabric/path_sls.hpp"
#include "fabric/settings.hpp"
#include "formats/file.hpp"

// OpenSM's qos-policy.conf. IBShare's rules are one marked block, and all else in the file is the site's.
namespace ibshare::formats {

inline constexpr std::size_t max_qos_policy_bytes = 64 * mebibyte;

// How a site gives SLs to path records without IBShare.
struct SiteRules {
  // A line of `qos-ulps`, as a match rule would say it.
  struct Ulp {
    std::string field;  // "service-id", "pkey", "source", "destination", or "both" for the last two
    std::string values;
    Sl sl{};
  };

  std::string file;              // empty if none was read
  std::string text;              // without IBShare's block
  std::optional<Sl> default_sl;  // if the text has one, OpenSM ignores the partitions' SLs
  std::string default_limits;    // the default level's other fields
  std::vector<Ulp> ulps;
  std::map<std::uint16_t, Sl> partitions;  // by P_Key without the membership bit
  std::bitset<sl_count> sls;               // all that either file names
};

Result<SiteRules> parse_site_rules(std::string_view text, const std::string& file);
// From a partitions.conf. What OpenSM would pass over, so does this.
void add_partition_sls(std::string_view text, SiteRules& site);

// The whole file. The rules apply, the first that matches, to paths that would have had the site's default SL
// and do not lead to the subnet manager.
std::string format_qos_policy(const SiteRules& site, std::span<const PathRule> rules);

// The enhanced_qos_policy_file of NVIDIA's subnet manager, from limits in Mb/s by port GUID. All that is not
// listed is unlimited.
std::string format_enhanced_qos(const std::map<Guid, RateLimits>& ports);

}  // namespace ibshare::formats
