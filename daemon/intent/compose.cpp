#include "intent/compose.hpp"

#include <fmt/core.h>

#include "base/json.hpp"
#include "policy/reader.hpp"

namespace ibshare::intent {

std::optional<TenantId> find_tenant(const policy::Policy& policy, std::string_view name) {
  for (const TenantId id : policy.tenants.ids()) {
    if (policy.tenants[id].name == name) return id;
  }
  return std::nullopt;
}

Result<> append_tenant(policy::Policy& policy, const AddedTenant& tenant) {
  // As typed: YAML would drop its outer blanks.
  IBSHARE_CHECK(policy::check_name(tenant.name));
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
  for (const auto& [key, list] : tenant.lists) body[key] = list;
  body["members"] = tenant.members;
  const std::size_t count = policy.tenants.size();
  auto added = formats::parse_yaml(json_text(Json{{tenant.name, body}}), "").and_then([&](const auto& map) {
    return policy::add_tenants(policy, map, parent);
  });
  if (!added) return fail({}, added.error().what, added.error().remedy);

  // It stands on no line of the policy's file.
  policy::Tenant& placed = policy.tenants.at(count);
  placed.line = 0;
  for (auto* list : {&placed.members, &placed.exclude, &placed.serves}) {
    for (policy::Member& member : *list) member.line = 0;
  }
  return {};
}

Result<> replace_tenant(policy::Policy& policy, const AddedTenant& tenant,
                        const std::vector<AddedTenant>& added) {
  const std::string name = tenant.full_name();
  std::set<std::string> family{name};
  for (const AddedTenant& other : added) {
    if (family.contains(other.parent)) family.insert(other.full_name());
  }
  policy::Policy trial = without(policy, family);
  IBSHARE_CHECK(append_tenant(trial, tenant));
  policy::Tenant next = trial.tenants.back();
  for (const AddedTenant& other : added) {
    if (family.contains(other.parent)) IBSHARE_CHECK(append_tenant(trial, other));
  }
  policy::Tenant& old = policy.tenants[find_tenant(policy, name).value()];
  next.parent = old.parent;
  old = std::move(next);
  return {};
}

Result<policy::Policy> compose(const PolicySource& source, const std::vector<AddedTenant>& added) {
  IBSHARE_TRY(policy, policy::parse_policy(source.text, source.file));
  for (const AddedTenant& tenant : added) {
    if (const auto appended = append_tenant(policy, tenant); !appended) {
      return refuse(
          {{source.file},
           fmt::format("the added tenant {} has no place in this policy: {}", tenant.full_name(),
                       appended.error().what),
           fmt::format("change the policy, or run 'ibshare tenant remove {}'", tenant.full_name())});
    }
  }
  return std::move(policy);
}

policy::Policy without(const policy::Policy& policy, const std::set<std::string>& names) {
  policy::Policy kept = policy;
  kept.tenants.clear();
  ByTenant<TenantId> moved_to;
  for (policy::Tenant tenant : policy.tenants) {
    moved_to.push_back(static_cast<TenantId>(kept.tenants.size()));
    if (tenant.parent) tenant.parent = moved_to[*tenant.parent];
    if (!names.contains(tenant.name)) kept.tenants.push_back(std::move(tenant));
  }
  return kept;
}

}  // namespace ibshare::intent
