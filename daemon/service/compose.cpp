#include "service/compose.hpp"

#include <fmt/core.h>

#include "policy/reader.hpp"
#include "service/json.hpp"

namespace ibshare::service {

std::optional<TenantId> find_tenant(const policy::Policy& policy, std::string_view name) {
  for (const TenantId id : policy.tenants.ids()) {
    if (policy.tenants[id].name == name) return id;
  }
  return std::nullopt;
}

Answer<> append_tenant(policy::Policy& policy, const AddedTenant& tenant) {
  const std::optional<TenantId> parent = find_tenant(policy, tenant.parent);
  if (!tenant.parent.empty() && (!parent || parent == policy::default_tenant)) {
    return refuse(fmt::format("there is no tenant {} to hold {}", formats::quote(tenant.parent),
                              formats::quote(tenant.name)),
                  "add the parent first");
  }
  if (find_tenant(policy, tenant.full_name()) || formats::lower(tenant.full_name()) == "default") {
    return refuse(fmt::format("there is already a tenant {}", formats::quote(tenant.full_name())),
                  "choose another name, or remove that one first");
  }
  // JSON is YAML, and quotes whatever the caller sent.
  Json body = tenant.keys;
  body["members"] = tenant.members;
  const std::size_t count = policy.tenants.size();
  auto added = formats::parse_yaml(to_text(Json{{tenant.name, body}}), "").and_then([&](const auto& map) {
    return policy::add_tenants(policy, map, parent);
  });
  if (!added) return fail({}, added.error().what, added.error().remedy);

  // It stands on no line of the policy's file.
  policy.tenants.at(count).line = 0;
  for (policy::Member& member : policy.tenants.at(count).members) member.line = 0;
  return {};
}

Answer<policy::Policy> compose(const PolicySource& source, const std::vector<AddedTenant>& added) {
  IBSHARE_TRY(policy, policy::parse_policy(source.text, source.file));
  for (const AddedTenant& tenant : added) {
    if (const auto appended = append_tenant(policy, tenant); !appended) {
      return refuse(
          {{source.file},
           fmt::format("the added tenant {} has no place in this policy: {}", tenant.full_name(),
                       appended.error().error.what),
           fmt::format("change the policy, or run 'ibshare tenant remove {}'", tenant.full_name())});
    }
  }
  return std::move(policy);
}

}  // namespace ibshare::service
