// The changes that operators ask of the registry.
#include <fmt/format.h>

#include <algorithm>

#include "formats/text.hpp"
#include "intent/compose.hpp"
#include "intent/registry.hpp"

namespace ibshare::intent {

Result<> Registry::commit(Generation next, Planned deployment) {
  next.number = last_number_ + 1;
  next.revision = intent_.revision + 1;
  next.created = static_cast<std::int64_t>(now_.unix_time);
  next.user = user_;
  // A file that was refused, or that this change overtakes, must not win at the next start either.
  next.file_digest = file_digest_;
  next.sls = deployment ? deployment->plan.sls : intent_.generation.sls;
  for (const AddedTenant& tenant : intent_.added) next.sls.erase(tenant.full_name());
  if (auto stored = store(next); !stored) {
    store_.remove(next.number);
    // The way out must work on a full disk.
    if (next.managing) return stored;
    generation_unsaved_ = true;
    receipt_.warnings.push_back({stored.error().where, stored.error().what,
                                 "the ports are restored all the same, but until this is stored a restart of "
                                 "ibshared puts the policy back"});
  }
  last_number_ = next.number;
  intent_.revision = next.revision;
  intent_.generation = std::move(next);
  pending_.reset();
  file_error_.reset();
  receipt_.logs.push_back(
      {Level::info, fmt::format("generation {}: {} of {} by {}", last_number_, intent_.generation.cause,
                                intent_.generation.policy.file, user_)});
  if (!deployment) return {};
  for (const Error& warning : deployment->members.warnings)
    receipt_.logs.push_back({Level::warning, warning.text()});
  use(std::move(deployment));
  save();
  return {};
}

Result<> Registry::commit(std::vector<AddedTenant> added, Planned deployment) {
  for (AddedTenant& tenant : added) {
    if (deployment && deployment->plan.sls.contains(tenant.full_name()))
      tenant.sl = deployment->plan.sls.at(tenant.full_name());
  }
  IBSHARE_CHECK(store(added, intent_.revision + 1));
  ++intent_.revision;
  intent_.added = std::move(added);
  if (deployment) use(std::move(deployment));
  if (generation_unsaved_) save();
  return {};
}

// If it is, that still settles which of the policy file and the generation holds at the next start.
bool Registry::in_force(const PolicySource& source) {
  Generation& current = intent_.generation;
  if (current.number == 0 || !current.managing || current.policy.text != source.text) return false;
  generation_unsaved_ |= std::exchange(current.file_digest, file_digest_) != file_digest_;
  pending_.reset();
  save();
  return true;
}

Result<> Registry::carry_out(Reload /*reload*/) {
  file_error_ = error_of(read_file("reload"));
  if (site_) settle();
  return {};
}

Result<> Registry::carry_out(const Apply& apply) {
  if (!apply.dry_run && in_force(apply.policy)) return {};
  IBSHARE_TRY(deployment, try_policy(apply.policy, intent_.sls()));
  if (apply.dry_run) {
    receipt_.trial = deployment;
    return {};
  }
  damage_.clear();
  return commit({.cause = "apply", .policy = apply.policy}, deployment);
}

Result<> Registry::carry_out(const Rollback& rollback) {
  const auto current = intent_.history.lower_bound(intent_.generation.number);
  if (!rollback.generation && current == intent_.history.begin()) {
    return refuse("there is no earlier generation", "see 'ibshare history'");
  }
  const auto old = store_.read(rollback.generation ? *rollback.generation : std::prev(current)->first);
  if (!old) return refuse(old.error());

  // Tenants that stay keep the SL that their jobs use now. One that returns gets its old SL if that is free.
  plan::SlAssignment wanted = intent_.sls();
  std::bitset<sl_count> taken;
  for (const auto& [name, sl] : wanted) taken.set(raw(sl));
  for (const auto& [name, sl] : old->sls) {
    if (!taken[raw(sl)]) wanted.try_emplace(name, sl);
  }
  const auto deployment = try_policy(old->policy, wanted, old->managing);
  if (!deployment) return refuse(deployment.error());
  return commit(
      {.cause = fmt::format("rollback to {}", old->number), .policy = old->policy, .managing = old->managing},
      *deployment);
}

Result<> Registry::carry_out(Restore /*restore*/) {
  const Generation& current = intent_.generation;
  if (current.number == 0) return refuse("no policy has been in force, so there is nothing to restore", "");
  if (!current.managing) return {};
  return commit({.cause = "restore", .policy = current.policy, .managing = false}, nullptr);
}

Result<> Registry::carry_out(const AddedTenant& tenant) {
  if (!intent_.deployment || !intent_.generation.managing)
    return refuse("no policy is in force", "apply one first");
  std::vector<AddedTenant> added = intent_.added;
  const auto twin = std::ranges::find_if(added, [&](const AddedTenant& other) {
    return other.name == tenant.name && other.parent == tenant.parent && other.members == tenant.members &&
           other.keys == tenant.keys;
  });
  if (twin != added.end()) {
    if (std::exchange(twin->expires, tenant.expires) == tenant.expires) return {};
    return commit(std::move(added), nullptr);
  }
  policy::Policy policy = *intent_.policy;
  IBSHARE_CHECK(append_tenant(policy, tenant));
  IBSHARE_TRY(next, deploy(std::move(policy), intent_.sls()));
  if (const auto admitted = plan::admit_addition(*intent_.deployment, *next); !admitted) {
    return refuse(admitted.error().what, admitted.error().remedy);
  }
  added.push_back(tenant);
  IBSHARE_CHECK(commit(std::move(added), next));
  receipt_.touched.push_back(tenant.full_name());
  receipt_.logs.push_back({Level::info, fmt::format("tenant {} added by {}", tenant.full_name(), user_)});
  return {};
}

Result<> Registry::carry_out(const Remove& remove) {
  const std::string& name = remove.tenant;
  if (std::ranges::find(intent_.added, name, &AddedTenant::full_name) == intent_.added.end()) {
    if (!find_tenant(*intent_.policy, name))
      return refuse("there is no tenant " + formats::quote(name), "see 'ibshare status'");
    return refuse(fmt::format("tenant {} is part of the policy", name), "apply a policy without it");
  }
  IBSHARE_CHECK(this->remove({name}));
  receipt_.logs.push_back({Level::info, fmt::format("tenant {} removed by {}", name, user_)});
  return {};
}

Result<> Registry::remove(std::set<std::string> names) {
  std::vector<AddedTenant> kept;
  // Parents come first.
  for (const AddedTenant& tenant : intent_.added) {
    if (names.contains(tenant.parent)) names.insert(tenant.full_name());
    if (!names.contains(tenant.full_name())) kept.push_back(tenant);
  }
  policy::Policy policy = without(*intent_.policy, names);
  if (site_) {
    IBSHARE_TRY(next, deploy(std::move(policy), intent_.sls()));
    IBSHARE_CHECK(commit(std::move(kept), next));
  } else {
    IBSHARE_CHECK(commit(std::move(kept), nullptr));
    intent_.policy = std::make_shared<const policy::Policy>(std::move(policy));
    intent_.deployment.reset();
  }
  receipt_.touched.insert(receipt_.touched.end(), names.begin(), names.end());
  return {};
}

}  // namespace ibshare::intent
