// How the registry follows the state directory, the policy file and the subnet. changes.cpp has the changes.
#include "intent/registry.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "formats/file.hpp"
#include "intent/compose.hpp"
#include "policy/reader.hpp"

namespace ibshare::intent {
namespace {

constexpr std::chrono::seconds settling_interval{5};

// FNV-1a: it tells an edited file from the old one, and is the same in every build.
std::string digest_of(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

std::shared_ptr<const Generation> header_of(Generation generation) {
  std::string().swap(generation.policy.text);
  return std::make_shared<const Generation>(std::move(generation));
}

}  // namespace

plan::SlAssignment Intent::sls() const {
  if (deployment) return deployment->plan.sls;
  plan::SlAssignment all = generation.sls;
  for (const AddedTenant& tenant : added) {
    if (tenant.sl) all[tenant.full_name()] = *tenant.sl;
  }
  return all;
}

Result<Receipt> Registry::open() {
  IBSHARE_CHECK(load());
  file_error_ = error_of(read_file("start"));
  if (file_error_ && intent_.generation.number == 0)
    return fail(file_error_->where, file_error_->what, file_error_->remedy);
  if (file_digest_ == intent_.generation.file_digest) pending_.reset();
  return conclude();
}

Receipt Registry::run(const Order& order) {
  now_ = order.now;
  user_ = "ibshared";
  const bool master = order.role == Role::master;
  // A job that has ended will not ask again, so its tenant may go while the subnet manager is away.
  const bool writing = master || std::holds_alternative<Remove>(order.change);
  if (!master) lock_.reset();
  lock_error_ = writing ? error_of(take_over()) : std::nullopt;
  if (order.role == Role::standby && !in_charge()) (void)load();
  if (std::exchange(site_, in_charge() ? order.site : nullptr) != site_) next_settling_ = {};
  // A change may name a virtual function that was made a moment ago.
  if (site_ && (now_.steady >= next_settling_ || !std::holds_alternative<Upkeep>(order.change)))
    virtual_ports_error_ = error_of(read_virtual_ports());
  if (site_ && now_.steady >= next_settling_) settle();
  if (site_) expire();

  std::vector<Receipt> receipts = attempt_together(order);
  if (receipts.empty()) receipts = attempt_each(order);
  receipt_ = std::move(receipts.front());
  receipt_.companions.assign(receipts.begin() + 1, receipts.end());
  if (!master) {
    lock_.reset();
    lock_error_.reset();
  }
  return conclude();
}

Receipt Registry::attempt(const Change& change, const std::string& user) {
  if (!user.empty()) user_ = user;
  const Revision before = intent_.revision;
  receipt_.objection = lock_error_ ? Objection::unavailable : Objection::none;
  receipt_.result = lock_error_ && !std::holds_alternative<Reload>(change)
                        ? refuse(*lock_error_)
                        : std::visit([this](const auto& each) { return this->carry_out(each); }, change);
  if (!receipt_.result && store_error_) next_settling_ = now_.steady + settling_interval;
  receipt_.changed = intent_.revision != before;
  receipt_.revision = intent_.revision;
  return std::exchange(receipt_, {});
}

std::vector<Receipt> Registry::attempt_each(const Order& order) {
  std::vector<Receipt> receipts{attempt(order.change, order.user)};
  for (const auto& [change, user] : order.companions) receipts.push_back(attempt(change, user));
  return receipts;
}

Receipt Registry::conclude() {
  Findings& found = intent_.findings = {};
  const auto add = [&](const char* id, bool grave, const std::optional<Error>& why) {
    if (why) found.push_back(finding(Stage::policy, grave ? Severity::error : Severity::warning, id, *why));
  };
  for (const Error& damage : damage_) add("state-damaged", false, damage);
  add("policy-refused", intent_.generation.number == 0, file_error_);
  add("virtual-ports", false, virtual_ports_error_);
  add("query-group", false, config_.query_group_error);
  add("no-plan", true, plan_error_);
  add("state-not-saved", true, store_error_);
  add("state-locked", true, lock_error_);
  if (lock_error_) found.back().blocks_writes = true;
  receipt_.intent = std::make_shared<const Intent>(intent_);
  receipt_.in_charge = in_charge();
  return std::exchange(receipt_, {});
}

// Another daemon may have used the directory since this one last did.
Result<> Registry::take_over() {
  if (in_charge()) return {};
  IBSHARE_TRY(lock, store_.lock());
  lock_ = std::move(lock);
  auto loaded = load();
  if (!loaded) lock_.reset();
  return loaded;
}

Result<> Registry::load() {
  IBSHARE_TRY(contents, store_.load());
  if (!contents.damage.empty()) damage_ = contents.damage;
  for (const Error& damage : lock_ ? contents.damage : std::vector<Error>()) store_.set_aside(damage);
  // A restore that could not be stored stays in force unless it has been overtaken.
  if (generation_unsaved_ && contents.revision < intent_.revision) return {};
  if (contents.generation && contents.last_number > last_number_) {
    // What another daemon has stored since is newer than the file that this one read.
    pending_.reset();
    file_digest_ = contents.generation->file_digest;
  }
  last_number_ = std::max(last_number_, contents.last_number);
  intent_.revision = std::max(intent_.revision, contents.revision);
  generation_unsaved_ = false;
  tenants_unsaved_ = contents.tenants_incomplete;
  if (!contents.generation) {
    if (intent_.generation.number == 0) intent_.added = std::move(contents.tenants);
    return {};
  }

  History history{{contents.generation->number, header_of(*contents.generation)}};
  for (const std::uint64_t number : store_.numbers()) {
    if (const auto known = intent_.history.find(number); known != intent_.history.end()) {
      history.insert(*known);
    } else if (auto read = store_.read(number); read && number < contents.generation->number) {
      history.emplace(number, header_of(std::move(*read)));
    }
  }
  intent_.history = std::move(history);
  if (*contents.generation == intent_.generation && contents.tenants == intent_.added) return {};

  // Only a fallback to an earlier generation can leave a tenant without a place.
  std::erase_if(contents.tenants, [&](const AddedTenant& tenant) {
    const auto appended = append_tenant(contents.policy, tenant);
    if (!appended)
      receipt_.logs.push_back({Level::warning, "dropped an added tenant: " + appended.error().what});
    return !appended;
  });
  intent_.generation = std::move(*contents.generation);
  intent_.added = std::move(contents.tenants);
  intent_.policy = std::make_shared<const policy::Policy>(std::move(contents.policy));
  intent_.deployment.reset();
  next_settling_ = {};
  return {};
}

Result<> Registry::read_file(const std::string& cause) {
  IBSHARE_TRY(bytes, disk_.read(config_.policy_file, formats::max_yaml_bytes));
  IBSHARE_TRY(text, formats::to_text(std::move(bytes), config_.policy_file));
  file_digest_ = digest_of(text);
  IBSHARE_TRY(policy, policy::parse_policy(text, config_.policy_file));
  if (intent_.generation.number == 0)
    intent_.policy = std::make_shared<const policy::Policy>(std::move(policy));
  pending_ =
      Pending{{std::filesystem::absolute(config_.policy_file).lexically_normal(), std::move(text)}, cause};
  return {};
}

// The subnet manager rewrites the file in place. One that is not whole leaves the last in force.
Result<> Registry::read_virtual_ports() {
  const std::filesystem::path& file = config_.virtual_ports_file;
  if (file.empty()) return {};
  IBSHARE_TRY(bytes, disk_.read(file, formats::max_virtual_ports_bytes));
  const std::string digest = digest_of(bytes);
  if (digest == virtual_ports_digest_) return {};
  IBSHARE_TRY(text, formats::to_text(std::move(bytes), file));
  IBSHARE_TRY(ports, formats::parse_virtual_ports(text, file));
  virtual_ports_digest_ = digest;
  if (names_.virtual_ports && *names_.virtual_ports == ports) return {};
  names_.virtual_ports = std::make_shared<const formats::VirtualPorts>(std::move(ports));
  next_settling_ = {};
  return {};
}

// Catches up with a new subnet or policy file, and tries again what a full disk, for one, has held up.
void Registry::settle() {
  next_settling_ = now_.steady + settling_interval;
  // Storing the tenants shows whether a disk that failed works again.
  tenants_unsaved_ |= std::exchange(store_error_, std::nullopt).has_value();
  if (pending_) try_pending();
  const Planned& current = intent_.deployment;
  if (intent_.generation.number != 0 &&
      (!current || current->site != site_ || current->hosts->virtual_ports() != names_.virtual_ports)) {
    // An accepted policy is not admitted again: after a failure its guarantees shrink.
    const auto next = deploy(*intent_.policy, intent_.sls());
    plan_error_ = error_of(next);
    next ? use(*next) : intent_.deployment.reset();
  }
  save();
}

void Registry::try_pending() {
  if (in_force(pending_->source)) return;
  const auto deployment = try_policy(pending_->source, intent_.sls());
  if (deployment) return void(commit({.cause = pending_->cause, .policy = pending_->source}, *deployment));
  file_error_ = deployment.error();
  // With nothing else to run, it is tried again: its links may still be coming up.
  if (intent_.generation.number != 0) pending_.reset();
}

void Registry::expire() {
  std::set<std::string> names;
  for (const AddedTenant& tenant : intent_.added) {
    if (tenant.expires && static_cast<double>(*tenant.expires) <= now_.unix_time)
      names.insert(tenant.full_name());
  }
  if (names.empty() || !remove(names)) return;
  receipt_.logs.push_back({Level::info, fmt::format("expired: {}", fmt::join(names, ", "))});
}

Result<Registry::Planned> Registry::deploy(policy::Policy policy, const plan::SlAssignment& sls) const {
  auto next = plan::deploy(site_, std::move(policy), names_, sls, intent_.deployment.get());
  if (!next) return refuse(next.error());
  return std::make_shared<const Deployment>(std::move(*next));
}

Result<Registry::Planned> Registry::try_policy(const PolicySource& source, const plan::SlAssignment& sls,
                                               bool admit) const {
  IBSHARE_TRY(policy, compose(source, intent_.added));
  IBSHARE_TRY(next, deploy(std::move(policy), sls));
  if (!admit) return next;
  const Planned& now = intent_.deployment;
  // On another subnet, what a tenant has lost may be a failure's doing.
  const auto admitted = now && now->site == site_ ? plan::admit_replacement(*now, *next) : plan::admit(*next);
  return admitted ? Result<Planned>(next) : refuse(admitted.error());
}

// Notes the plan's SLs, for save() to store those that are new.
void Registry::use(Planned deployment) {
  plan::SlAssignment sls = deployment->plan.sls;
  for (AddedTenant& tenant : intent_.added) {
    const auto entry = sls.extract(tenant.full_name());
    if (entry) tenants_unsaved_ |= std::exchange(tenant.sl, entry.mapped()) != entry.mapped();
  }
  generation_unsaved_ |= sls != intent_.generation.sls;
  intent_.generation.sls = std::move(sls);
  intent_.policy = {deployment, &deployment->policy};
  intent_.deployment = std::move(deployment);
  plan_error_.reset();
}

Result<> Registry::store(const Generation& generation) {
  if (config_.observe) return {};
  if (const auto stored = store_.write(generation); !stored) {
    receipt_.objection = Objection::unavailable;
    return refuse(*(store_error_ = stored.error()));
  }
  generation_unsaved_ = false;
  intent_.history[generation.number] = header_of(generation);
  std::vector<std::uint64_t> numbers = store_.numbers();
  numbers.resize(numbers.size() - std::min(numbers.size(), config_.generations_kept));
  for (const std::uint64_t number : numbers) {
    store_.remove(number);
    intent_.history.erase(number);
  }
  return {};
}

Result<> Registry::store(const std::vector<AddedTenant>& added, Revision revision) {
  if (config_.observe) return {};
  const auto copied = store_.write(added, revision);
  tenants_unsaved_ = !copied || !*copied;
  if (tenants_unsaved_) store_error_ = copied ? copied->error() : copied.error();
  if (!copied) receipt_.objection = Objection::unavailable;
  return copied ? Result<>() : refuse(copied.error());
}

void Registry::save() {
  if (generation_unsaved_) (void)store(intent_.generation);
  if (tenants_unsaved_) (void)store(intent_.added, intent_.revision);
}

}  // namespace ibshare::intent
