#pragma once

#include "formats/qos_policy_file.hpp"
#include "intent/config.hpp"
#include "intent/disk.hpp"
#include "plan/deployment.hpp"

namespace ibshare::runner {

// The files from which a subnet manager without our plugin takes the SLs of path records.
class SiteFiles {
 public:
  // Both must outlive it.
  SiteFiles(const Config& config, intent::Disk& disk) : config_(config), disk_(disk) {}

  // Those that the site's own rules and partitions give out. If a file cannot be read, those of last time.
  std::bitset<sl_count> site_sls();
  // Makes IBShare's block in the configured qos-policy.conf that of this deployment, or of no tenant. Writes
  // only if it differs, and never over a file that it cannot make sense of.
  Result<> keep_current(const std::shared_ptr<const Deployment>& deployment);

 private:
  Result<> read();

  const Config& config_;
  intent::Disk& disk_;
  std::optional<std::pair<std::string, std::string>> bytes_;  // of the policy and the partitions
  formats::SiteRules site_;
  std::optional<std::weak_ptr<const Deployment>> written_for_;
};

}  // namespace ibshare::runner
