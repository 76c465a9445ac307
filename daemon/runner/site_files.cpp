#include "runner/site_files.hpp"

#include "formats/text.hpp"

namespace ibshare::runner {

Result<> SiteFiles::read() {
  const auto bytes_of = [&](const std::filesystem::path& path, bool required) -> Result<std::string> {
    if (!required && (path.empty() || !disk_.has(path))) return "";
    return disk_.read(path, formats::max_qos_policy_bytes);
  };
  const bool named = !config_.partitions_file.empty();
  // RHEL and UFM keep both files in folders of their own.
  std::filesystem::path partitions = config_.qos_policy_file.parent_path() / "partitions.conf";
  if (config_.qos_policy_file.empty() || !disk_.has(partitions)) partitions = "/etc/opensm/partitions.conf";
  if (named) partitions = config_.partitions_file;
  IBSHARE_TRY(policy_bytes, bytes_of(config_.qos_policy_file, false));
  IBSHARE_TRY(partition_bytes, bytes_of(partitions, named));
  std::pair bytes(std::move(policy_bytes), std::move(partition_bytes));
  if (bytes == bytes_) return {};
  IBSHARE_TRY(policy_text, formats::to_text(bytes.first, config_.qos_policy_file));
  IBSHARE_TRY(partition_text, formats::to_text(bytes.second, partitions));
  IBSHARE_TRY(site, formats::parse_site_rules(policy_text, config_.qos_policy_file));
  formats::add_partition_sls(partition_text, site);
  site_ = std::move(site);
  bytes_ = std::move(bytes);
  written_for_.reset();
  return {};
}

std::bitset<sl_count> SiteFiles::site_sls() {
  (void)read();
  return site_.sls;
}

Result<> SiteFiles::keep_current(const std::shared_ptr<const Deployment>& deployment) {
  if (config_.qos_policy_file.empty() && config_.partitions_file.empty()) return {};
  IBSHARE_CHECK(read());
  if (config_.qos_policy_file.empty() || (deployment && written_for_ && written_for_->lock() == deployment))
    return {};
  std::string text =
      formats::format_qos_policy(site_, deployment ? plan::path_rules(*deployment) : std::vector<PathRule>());
  if (text != bytes_->first) IBSHARE_CHECK(disk_.write(config_.qos_policy_file, text));
  bytes_->first = std::move(text);
  written_for_ = deployment;
  return {};
}

}  // namespace ibshare::runner
