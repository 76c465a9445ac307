#include "service/registry.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "formats/file.hpp"
#include "policy/members.hpp"
#include "policy/reader.hpp"
#include "service/compose.hpp"

namespace ibshare::service {
namespace {

// FNV-1a: it tells an edited file from the old one, and is the same in every build.
std::string digest_of(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

plan::SlAssignment policy_sls(const plan::Plan& plan, const std::vector<AddedTenant>& added) {
  plan::SlAssignment sls = plan.sls;
  for (const AddedTenant& tenant : added) sls.erase(tenant.full_name());
  return sls;
}

// True if any changed.
bool note_sls(std::vector<AddedTenant>& added, const plan::Plan& plan) {
  bool changed = false;
  for (AddedTenant& tenant : added) {
    const auto found = plan.sls.find(tenant.full_name());
    if (found != plan.sls.end()) changed |= std::exchange(tenant.sl, found->second) != found->second;
  }
  return changed;
}

}  // namespace

Result<> Registry::open() {
  IBSHARE_CHECK(load());
  auto read = read_file("start");
  if (!read && generation_.number == 0) return read;
  if (!read) file_error_ = read.error();
  if (pending_ && digest_of(pending_->source.text) == generation_.file_digest) pending_.reset();
  return {};
}

Result<> Registry::load() {
  IBSHARE_TRY(contents, store_.load());
  // What another daemon has stored since is newer than the file that this one read.
  if (contents.generation && contents.last_number > last_number_) pending_.reset();
  const Generation before = std::exchange(generation_, contents.generation.value_or(generation_));
  last_number_ = std::max(last_number_, contents.last_number);
  if (!contents.damage.empty()) damage_ = contents.damage;
  if (lock_) std::ranges::for_each(contents.damage, Store::set_aside);
  if (generation_.number == 0) {
    added_ = std::move(contents.tenants);
    return {};
  }

  IBSHARE_TRY(policy, policy::parse_policy(generation_.policy.text, generation_.policy.file));
  // Only a fallback to an earlier generation can leave a tenant without a place.
  std::erase_if(contents.tenants, [&](const AddedTenant& tenant) {
    const auto appended = append_tenant(policy, tenant);
    if (!appended) log(Level::warning, "dropped an added tenant: " + appended.error().error.what);
    return !appended;
  });
  const auto same = [](const AddedTenant& a, const AddedTenant& b) {
    return a.full_name() == b.full_name() && a.members == b.members && a.keys == b.keys && a.sl == b.sl;
  };
  if (before.number != generation_.number || before.sls != generation_.sls ||
      !std::ranges::equal(added_, contents.tenants, same)) {
    deployment_.reset();
  }
  added_ = std::move(contents.tenants);
  policy_ = std::move(policy);
  return {};
}

Result<> Registry::read_file(const std::string& cause) {
  const std::string file = std::filesystem::absolute(config_.policy_file).lexically_normal();
  IBSHARE_TRY(text, formats::read_text_file(config_.policy_file, formats::max_yaml_bytes));
  IBSHARE_TRY(policy, policy::parse_policy(text, config_.policy_file));
  if (generation_.number == 0) policy_ = std::move(policy);
  pending_ = Pending{{file, std::move(text)}, cause};
  file_error_.reset();
  return {};
}

void Registry::reread_file() {
  if (const auto read = read_file("reload"); !read) file_error_ = read.error();
}

Result<> Registry::take_over() {
  if (in_charge()) return {};
  IBSHARE_TRY(lock, store_.lock());
  lock_ = std::move(lock);
  auto loaded = load();
  if (!loaded) release();
  return loaded;
}

void Registry::refresh() {
  if (in_charge()) return;
  if (const auto loaded = load(); !loaded) log(Level::debug, loaded.error().text());
}

plan::SlAssignment Registry::sls() const {
  if (deployment_) return deployment_->plan.sls;
  plan::SlAssignment sls = generation_.sls;
  for (const AddedTenant& tenant : added_) {
    if (tenant.sl) sls[tenant.full_name()] = *tenant.sl;
  }
  return sls;
}

Answer<std::shared_ptr<const Deployment>> Registry::deploy(const PolicySource& source,
                                                           const std::vector<AddedTenant>& added,
                                                           const plan::SlAssignment& sls) const {
  auto policy = compose(source, added);
  if (!policy) return tl::unexpected(policy.error());
  auto next = plan::deploy(site_, std::move(*policy), config_.node_names, sls, deployment_.get());
  if (!next) return refuse(next.error());
  return std::make_shared<const Deployment>(std::move(*next));
}

Answer<std::shared_ptr<const Deployment>> Registry::admit(const PolicySource& source,
                                                          const plan::SlAssignment& sls) const {
  auto next = deploy(source, added_, sls);
  if (!next) return next;
  const auto admitted = deployment_ ? plan::admit_replacement(*deployment_, **next) : plan::admit(**next);
  return admitted ? next : refuse(admitted.error());
}

Answer<std::shared_ptr<const Deployment>> Registry::try_policy(const PolicySource& source) const {
  return admit(source, sls());
}

void Registry::use(std::shared_ptr<const Deployment> deployment) {
  deployment_ = std::move(deployment);
  policy_ = deployment_->policy;
  plan_error_.reset();
}

void Registry::plan_for(std::shared_ptr<const Subnet> site, const Origin& origin) {
  site_ = std::move(site);
  if (pending_) try_pending(origin);
  if (generation_.number == 0) return;
  if (!deployment_ || deployment_->site != site_) {
    // An accepted policy is not admitted again: after a failure its guarantees shrink.
    auto next = deploy(generation_.policy, added_, sls());
    if (!next) {
      deployment_.reset();
      plan_error_ = next.error().error;
      return;
    }
    use(std::move(*next));
  }
  keep_sls();
}

void Registry::try_pending(const Origin& origin) {
  Generation next{
      .cause = pending_->cause, .policy = pending_->source, .file_digest = digest_of(pending_->source.text)};
  if (generation_.number != 0 && generation_.managing && generation_.policy.text == next.policy.text) {
    // The policy is in force already. Only the fact that the file has been read is new.
    Generation same = generation_;
    same.file_digest = next.file_digest;
    if (config_.observe || same.file_digest == generation_.file_digest || store_.write(same)) {
      generation_ = std::move(same);
      pending_.reset();
    }
    return;
  }
  const auto deployment = try_policy(next.policy);
  if (!deployment) {
    file_error_ = deployment.error().error;
    // With nothing else to run, it is tried again: its links may still be coming up.
    if (generation_.number != 0) pending_.reset();
  } else if (const auto stored = commit(std::move(next), *deployment, origin); !stored) {
    store_error_ = stored.error().error;
  }
}

void Registry::keep_sls() {
  const plan::SlAssignment sls = policy_sls(deployment_->plan, added_);
  const bool changed = note_sls(added_, deployment_->plan) || sls != generation_.sls;
  generation_.sls = sls;
  if (config_.observe || pending_ || (!changed && !store_error_)) return;
  const auto stored = store_.write(generation_).and_then([&] { return store_.write(added_); });
  store_error_ = stored ? std::nullopt : std::optional(stored.error());
}

Answer<> Registry::commit(Generation next, std::shared_ptr<const Deployment> deployment,
                          const Origin& origin) {
  next.number = last_number_ + 1;
  next.created = origin.time;
  next.user = origin.user;
  next.sls = deployment ? policy_sls(deployment->plan, added_) : generation_.sls;
  if (next.file_digest.empty()) {
    // A file that was refused, or that this change overtakes, must not win at the next start either.
    next.file_digest = pending_ ? digest_of(pending_->source.text) : generation_.file_digest;
  }
  if (!config_.observe) {
    if (const auto stored = store_.write(next); !stored) return refuse(stored.error());
    store_.prune(config_.generations_kept);
  }
  last_number_ = next.number;
  generation_ = std::move(next);
  pending_.reset();
  file_error_.reset();
  store_error_.reset();
  log(Level::info, fmt::format("generation {}: {} of {} by {}", generation_.number, generation_.cause,
                               generation_.policy.file, generation_.user));
  if (deployment) {
    use(std::move(deployment));
    keep_sls();
    for (const Error& warning : deployment_->members.warnings) log(Level::warning, warning.text());
  }
  return {};
}

Answer<> Registry::apply(const PolicySource& source, const Origin& origin) {
  if (generation_.number != 0 && generation_.managing && generation_.policy.text == source.text) return {};
  return try_policy(source).and_then([&](const auto& deployment) {
    damage_.clear();
    return commit({.cause = "apply", .policy = source}, deployment, origin);
  });
}

Answer<> Registry::rollback(std::optional<std::uint64_t> number, const Origin& origin) {
  if (!number) {
    const std::vector<std::uint64_t> stored = store_.numbers();
    const auto current = std::ranges::lower_bound(stored, generation_.number);
    if (current == stored.begin()) return refuse("there is no earlier generation", "see 'ibshare history'");
    number = *std::prev(current);
  }
  const auto old = store_.read(*number);
  if (!old) return refuse(old.error());

  // Tenants that stay keep the SL that their jobs use now. One that returns gets its old SL if that is free.
  plan::SlAssignment wanted = sls();
  std::bitset<sl_count> taken;
  for (const auto& [name, sl] : wanted) taken.set(raw(sl));
  for (const auto& [name, sl] : old->sls) {
    if (!taken[raw(sl)]) wanted.try_emplace(name, sl);
  }
  const auto deployment = old->managing ? admit(old->policy, wanted) : deploy(old->policy, added_, wanted);
  if (!deployment) return tl::unexpected(deployment.error());
  return commit(
      {.cause = fmt::format("rollback to {}", *number), .policy = old->policy, .managing = old->managing},
      *deployment, origin);
}

Answer<> Registry::restore(const Origin& origin) {
  if (generation_.number == 0)
    return refuse("no policy has been in force, so there is nothing to restore", "");
  if (!generation_.managing) return {};
  return commit({.cause = "restore", .policy = generation_.policy, .managing = false}, nullptr, origin);
}

Answer<> Registry::commit(std::vector<AddedTenant> added, std::shared_ptr<const Deployment> deployment) {
  if (deployment) note_sls(added, deployment->plan);
  if (const auto stored = config_.observe ? Result<>() : store_.write(added); !stored) {
    return refuse(stored.error());
  }
  added_ = std::move(added);
  if (!deployment) return {};
  use(std::move(deployment));
  keep_sls();
  return {};
}

Answer<> Registry::add_tenant(AddedTenant tenant) {
  if (!deployment_ || !generation_.managing) return refuse("no policy is in force", "apply one first");
  std::vector<AddedTenant> added = added_;
  const auto twin = std::ranges::find(added, tenant.full_name(), &AddedTenant::full_name);
  if (twin != added.end() && twin->members == tenant.members && twin->keys == tenant.keys) {
    twin->expires = tenant.expires;
    return commit(std::move(added), nullptr);
  }
  policy::Policy trial = policy_;
  if (auto appended = append_tenant(trial, tenant); !appended) return appended;

  added.push_back(std::move(tenant));
  const auto next = deploy(generation_.policy, added, sls());
  if (!next) return tl::unexpected(next.error());
  if (const auto admitted = plan::admit_addition(*deployment_, **next); !admitted) {
    return refuse(admitted.error().what, admitted.error().remedy);
  }
  return commit(std::move(added), *next);
}

Answer<> Registry::remove_tenant(const std::string& name) {
  if (std::ranges::find(added_, name, &AddedTenant::full_name) != added_.end()) return remove_tenants({name});
  if (find_tenant(policy_, name)) {
    return refuse(fmt::format("tenant {} is part of the policy", name), "apply a policy without it");
  }
  return refuse("there is no tenant " + formats::quote(name), "see 'ibshare status'");
}

Answer<> Registry::remove_tenants(const std::vector<std::string>& names) {
  std::vector<AddedTenant> added = added_;
  std::erase_if(added, [&](const AddedTenant& tenant) {
    const std::string path = tenant.full_name() + "/";
    return std::ranges::any_of(names, [&](const std::string& name) { return path.starts_with(name + "/"); });
  });
  if (deployment_) {
    return deploy(generation_.policy, added, sls()).and_then([&](const auto& next) {
      return commit(added, next);
    });
  }
  return compose(generation_.policy, added).and_then([&](policy::Policy policy) {
    return commit(added, nullptr).map([&] { policy_ = std::move(policy); });
  });
}

void Registry::expire(std::int64_t now) {
  std::vector<std::string> names;
  for (const AddedTenant& tenant : added_) {
    if (tenant.expires && *tenant.expires <= now) names.push_back(tenant.full_name());
  }
  if (names.empty()) return;
  if (const auto removed = remove_tenants(names); removed) {
    log(Level::info, fmt::format("expired: {}", fmt::join(names, ", ")));
  } else {
    store_error_ = removed.error().error;
  }
}

Findings Registry::findings() const {
  Findings found;
  for (const Error& damage : damage_) found.push_back({"state-damaged", Severity::warning, damage});
  if (file_error_) {
    found.push_back(
        {"policy-refused", generation_.number == 0 ? Severity::error : Severity::warning, *file_error_});
  }
  if (plan_error_) found.push_back({"no-plan", Severity::error, *plan_error_});
  if (store_error_) found.push_back({"state-not-saved", Severity::error, *store_error_});
  return found;
}

}  // namespace ibshare::service
