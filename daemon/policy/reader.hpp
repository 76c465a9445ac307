#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "formats/yaml.hpp"
#include "policy/policy.hpp"

namespace ibshare::policy {

inline constexpr std::size_t max_tenants = 20'000;
inline constexpr int max_tenant_depth = 8;
// Over all members of a policy, once host lists are expanded.
inline constexpr std::size_t max_member_names = 4'000'000;
inline constexpr std::size_t max_wildcard_names = 20'000;

// Each checks all that can be checked without a fabric. Tenants keep the file's order, parents first.
Result<Policy> read_policy(const std::filesystem::path& path);
Result<Policy> parse_policy(std::string_view text, const std::string& file);
Result<Policy> policy_from_yaml(const formats::YamlNode& root);

// A tenant's own name, without its parent's. Errors have no location.
Result<> check_name(const std::string& name);

// Appends the tenants of a map like a policy's `tenants`, with the same checks. The caller sees to it that
// their names are free. On an error the policy is left in part changed.
Result<> add_tenants(Policy& policy, const formats::YamlNode& map, std::optional<TenantId> parent);

}  // namespace ibshare::policy
