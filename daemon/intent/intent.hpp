#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "base/log.hpp"
#include "fabric/finding.hpp"
#include "plan/deployment.hpp"

// What operators have asked for, and how they ask for more. Plain values.
namespace ibshare::intent {

// Numbers the changes, of policy and of tenants alike. It only grows, also across restarts.
using Revision = std::uint64_t;

// A policy as the operator wrote it.
struct PolicySource {
  std::string file;
  std::string text;
  bool operator==(const PolicySource&) const = default;
};

// One accepted policy.
struct Generation {
  std::uint64_t number = 0;  // from 1
  Revision revision = 0;
  std::int64_t created = 0;  // Unix time
  std::string cause;         // "apply", "rollback to 3", ...
  std::string user;
  PolicySource policy;
  bool managing = true;     // false after a restore
  std::string file_digest;  // of the daemon's own policy file when it was last read, accepted or not
  plan::SlAssignment sls;   // of the policy's tenants
  bool operator==(const Generation&) const = default;
};

// A tenant made by `ibshare tenant add`. It outlives changes of policy.
struct AddedTenant {
  std::string name;  // without its parent's
  std::string parent;
  std::vector<std::string> members;
  std::map<std::string, std::string> keys;  // weight, min and so on, as a policy would have them
  std::optional<std::int64_t> expires;      // Unix time
  std::optional<Sl> sl;                     // as assigned
  std::map<std::string, std::vector<std::string>> lists;  // the keys that were given as lists, such as serves
  Revision revision = 0;                                  // of its last change
  std::string user;                                       // who made that

  [[nodiscard]] std::string full_name() const { return parent.empty() ? name : parent + "/" + name; }
  bool operator==(const AddedTenant&) const = default;
};

// The stored generations by number, without their policies' text.
using History = std::map<std::uint64_t, std::shared_ptr<const Generation>>;

struct Intent {
  Revision revision = 0;
  Generation generation;  // number 0 until a policy has been accepted
  std::vector<AddedTenant> added;
  History history;
  // With the added tenants. Before any is accepted, the policy file's.
  std::shared_ptr<const policy::Policy> policy = std::make_shared<const policy::Policy>();
  std::shared_ptr<const Deployment> deployment;  // of that policy; null without a subnet
  Findings findings;

  [[nodiscard]] plan::SlAssignment sls() const;
};

// What a client believes of the tenant or the policy that it changes. If that is wrong, nothing changes.
struct Condition {
  std::optional<Revision> unchanged_since;
  std::optional<bool> exists;
};

// Only what every order does first: follow the subnet, expire tenants, and store what is not yet stored.
struct Upkeep {};
// The policy file becomes the policy, once there is a subnet and if it is admitted.
struct Reload {};
struct Apply {
  PolicySource policy;
  bool dry_run = false;
  Condition condition;
};
struct Rollback {
  std::optional<std::uint64_t> generation;  // else the one before the current
};
struct Restore {};
// With the tenants added inside it.
struct Remove {
  std::string tenant;
  Condition condition;
};
// Adds a tenant, or replaces the added one of that name and keeps those inside it.
struct Put {
  AddedTenant tenant;
  Condition condition;
  // With this the tenant must exist, and only these keys change. They may include "members" and
  // "expires_in_s".
  std::optional<std::set<std::string>> only;
};
// Adding the same tenant again only renews its expiry.
using Change = std::variant<Upkeep, Reload, Apply, Rollback, Restore, AddedTenant, Remove, Put>;

// The tenant that it is about. Empty for any other change.
std::string tenant_of(const Change& change);

// Of the subnet manager beside this daemon.
enum class Role : std::uint8_t { away, standby, master };

struct Order {
  Change change;
  std::string user;
  Now now;
  Role role = Role::away;
  std::shared_ptr<const Subnet> site;  // null until the master's subnet has been probed
  // More changes and their users, to be planned and stored in one go with the first if they all fit. Each is
  // of a tenant that is none of the others', nor nested in one.
  std::vector<std::pair<Change, std::string>> companions;
};

// Why a change failed, where its error's kind does not say.
enum class Objection : std::uint8_t { none, missing, stale, no_room, unavailable };

struct Receipt {
  Result<> result;
  std::shared_ptr<const Intent> intent;     // afterwards
  bool in_charge = false;                   // this daemon holds the state directory, or only observes
  bool changed = false;                     // the order's own change made a revision
  std::shared_ptr<const Deployment> trial;  // of a dry run
  std::vector<Error> warnings;
  std::vector<std::string> touched;  // tenants that came, changed or went
  std::vector<Log> logs;
  Objection objection = Objection::none;
  Revision revision = 0;            // just after this change
  std::vector<Receipt> companions;  // in the order's order, and without an intent
};

}  // namespace ibshare::intent
