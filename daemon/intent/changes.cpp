// The changes that operators ask of the registry.
#include <fmt/format.h>

#include <algorithm>

#include "formats/text.hpp"
#include "intent/compose.hpp"
#include "intent/registry.hpp"

namespace ibshare::intent {
namespace {

bool same_terms(const AddedTenant& a, const AddedTenant& b) {
  return a.members == b.members && a.keys == b.keys && a.lists == b.lists;
}

AddedTenant patched(const AddedTenant& old, AddedTenant next, const std::set<std::string>& named) {
  if (!named.contains("members")) next.members = old.members;
  if (!named.contains("expires_in_s")) next.expires = old.expires;
  const auto unnamed = [&](const auto& entry) { return !named.contains(entry.first); };
  std::ranges::copy_if(old.keys, std::inserter(next.keys, next.keys.end()), unnamed);
  std::ranges::copy_if(old.lists, std::inserter(next.lists, next.lists.end()), unnamed);
  return next;
}

bool sound_alone(AddedTenant tenant) {
  tenant.parent.clear();
  policy::Policy empty;
  return append_tenant(empty, tenant).has_value();
}

}  // namespace

std::string tenant_of(const Change& change) {
  if (const auto* added = std::get_if<AddedTenant>(&change)) return added->full_name();
  if (const auto* put = std::get_if<Put>(&change)) return put->tenant.full_name();
  const auto* remove = std::get_if<Remove>(&change);
  return remove != nullptr ? remove->tenant : "";
}

// Nearly all of a change's time goes into the plan and the disk, so those that have queued up share them.
// Empty, with nothing changed, wherever taking them one by one might have refused one.
std::vector<Receipt> Registry::attempt_together(const Order& order) {
  if (order.companions.empty() || !site_ || !intent_.deployment || !intent_.generation.managing) return {};
  const Intent before = intent_;
  const Receipt of_upkeep = receipt_;
  staging_ = true;
  std::vector<Receipt> receipts = attempt_each(order);
  staging_ = false;
  if (intent_.revision == before.revision || commit_staged(*before.deployment, receipts)) return receipts;
  intent_ = before;
  receipt_ = of_upkeep;
  return {};
}

Result<> Registry::commit_staged(const Deployment& before, const std::vector<Receipt>& receipts) {
  IBSHARE_TRY(next, deploy(*intent_.policy, intent_.sls()));
  for (const Receipt& receipt : receipts) {
    for (const std::string& name : receipt.touched) {
      const auto id = find_tenant(next->policy, name);
      if (!id) continue;
      if (next->plan.tenants[*id].unheld_link != no_port)
        return refuse("a companion may have cost it its guarantee", "");
      IBSHARE_CHECK(plan::admit_addition(before, *next, id));
    }
  }
  // The last change's revision is the one that is stored.
  --intent_.revision;
  return commit(intent_.added, next);
}

tl::unexpected<Error> Registry::object(Objection why, std::string what, std::string remedy) {
  receipt_.objection = why;
  return refuse(std::move(what), std::move(remedy));
}

// `last_change` is empty for what does not exist.
Result<> Registry::check(const Condition& condition, const std::string& name,
                         std::optional<Revision> last_change) {
  const auto stale = [&](const std::string& what) {
    return object(Objection::stale, what, "read it again, and repeat the change if it is still wanted");
  };
  if (condition.exists && *condition.exists != last_change.has_value())
    return stale(name + (last_change ? " exists already" : " does not exist"));
  if (!condition.unchanged_since || *condition.unchanged_since == intent_.revision) return {};
  const Revision seen = *condition.unchanged_since;
  if (seen > intent_.revision) return stale(fmt::format("there is no revision {} yet", seen));
  if (!last_change)
    return stale(fmt::format("{} does not exist, and revision {} is not the latest", name, seen));
  if (*last_change <= seen) return {};
  return stale(fmt::format("{} was changed by revision {}, after revision {}", name, *last_change, seen));
}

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
  if (!staging_) IBSHARE_CHECK(store(added, intent_.revision + 1));
  ++intent_.revision;
  intent_.added = std::move(added);
  if (deployment) use(std::move(deployment));
  if (generation_unsaved_ && !staging_) save();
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
  const Generation& current = intent_.generation;
  IBSHARE_CHECK(check(apply.condition, "the policy",
                      current.number != 0 ? std::optional(current.revision) : std::nullopt));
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
  const auto twin = std::ranges::find_if(intent_.added, [&](const AddedTenant& other) {
    return other.name == tenant.name && other.parent == tenant.parent && same_terms(other, tenant);
  });
  return place(tenant, twin != intent_.added.end() ? &*twin : nullptr);
}

Result<> Registry::carry_out(const Put& put) {
  IBSHARE_TRY(old, find_added(put.tenant.full_name(), put.only.has_value(), put.condition));
  return place(put.only ? patched(*old, put.tenant, *put.only) : put.tenant, old);
}

// Null for a name that is free, unless the tenant is `needed`.
Result<const AddedTenant*> Registry::find_added(const std::string& name, bool needed,
                                                const Condition& condition) {
  const auto found = std::ranges::find(intent_.added, name, &AddedTenant::full_name);
  if (found != intent_.added.end()) {
    IBSHARE_CHECK(check(condition, "tenant " + name, found->revision));
    return &*found;
  }
  if (find_tenant(*intent_.policy, name))
    return refuse(fmt::format("tenant {} is part of the policy", name),
                  "change it there, or apply a policy without it");
  if (needed)
    return object(Objection::missing, "there is no tenant " + formats::quote(name), "see 'ibshare status'");
  IBSHARE_CHECK(check(condition, "tenant " + formats::quote(name), std::nullopt));
  return nullptr;
}

// In the place of `old`, or else as a new one.
Result<> Registry::place(AddedTenant tenant, const AddedTenant* old) {
  if (!intent_.deployment || !intent_.generation.managing)
    return object(Objection::unavailable, "no policy is in force", "apply one first");
  const std::string name = tenant.full_name();
  const bool renewal = old != nullptr && same_terms(*old, tenant);
  if (renewal && old->expires == tenant.expires) return {};
  Planned next;
  if (!renewal) {
    policy::Policy policy = *intent_.policy;
    auto placed =
        old != nullptr ? replace_tenant(policy, tenant, intent_.added) : append_tenant(policy, tenant);
    if (!placed && sound_alone(tenant)) receipt_.objection = Objection::no_room;
    IBSHARE_CHECK(std::move(placed));
    if (staging_) {
      intent_.policy = std::make_shared<const policy::Policy>(std::move(policy));
    } else {
      IBSHARE_TRY(planned, deploy(std::move(policy), intent_.sls()));
      next = planned;
      const auto admitted = plan::admit_addition(*intent_.deployment, *next, find_tenant(next->policy, name));
      if (!admitted) return refuse(admitted.error().what, admitted.error().remedy);
    }
  }
  if (old != nullptr) tenant.sl = old->sl;
  tenant.revision = intent_.revision + 1;
  tenant.user = user_;
  std::vector<AddedTenant> added = intent_.added;
  (old != nullptr ? added[old - intent_.added.data()] : added.emplace_back()) = std::move(tenant);
  const char* verb = renewal ? "renewed" : old != nullptr ? "changed" : "added";
  IBSHARE_CHECK(commit(std::move(added), next));
  if (!renewal) receipt_.touched.push_back(name);
  receipt_.logs.push_back({Level::info, fmt::format("tenant {} {} by {}", name, verb, user_)});
  return {};
}

Result<> Registry::carry_out(const Remove& remove) {
  const std::string& name = remove.tenant;
  IBSHARE_CHECK(find_added(name, true, remove.condition));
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
  if (site_ && !staging_) {
    IBSHARE_TRY(next, deploy(std::move(policy), intent_.sls()));
    IBSHARE_CHECK(commit(std::move(kept), next));
  } else {
    IBSHARE_CHECK(commit(std::move(kept), nullptr));
    intent_.policy = std::make_shared<const policy::Policy>(std::move(policy));
    if (!staging_) intent_.deployment.reset();
  }
  receipt_.touched.insert(receipt_.touched.end(), names.begin(), names.end());
  return {};
}

}  // namespace ibshare::intent
