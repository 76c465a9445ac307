#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "apply/state.hpp"
#include "plan/plan.hpp"
#include "service/finding.hpp"
#include "wire/socket.hpp"

namespace ibshare::service {

// Of the generations and of tenants.json.
inline constexpr int state_format = 1;

// A policy as the operator wrote it.
struct PolicySource {
  std::string file;
  std::string text;
};

// One accepted policy.
struct Generation {
  std::uint64_t number = 0;  // from 1
  std::int64_t created = 0;  // Unix time
  std::string cause;         // "apply", "rollback to 3", ...
  std::string user;
  PolicySource policy;
  bool managing = true;     // false after a restore
  std::string file_digest;  // of the daemon's own policy file, when it was last accepted
  plan::SlAssignment sls;   // of the policy's tenants
};

// A tenant made by `ibshare tenant add`. It outlives changes of policy.
struct AddedTenant {
  std::string name;  // without its parent's
  std::string parent;
  std::vector<std::string> members;
  std::map<std::string, std::string> keys;  // weight, min and so on, as a policy would have them
  std::optional<std::int64_t> expires;      // Unix time
  std::optional<Sl> sl;                     // as assigned

  [[nodiscard]] std::string full_name() const { return parent.empty() ? name : parent + "/" + name; }
};

// Takes an exclusive lock for as long as the descriptor lives. An empty one means that another process has
// it.
Result<wire::UniqueFd> try_lock_file(const std::filesystem::path& path);

// The state directory. Every file is replaced whole, so a crash or a full disk leaves the old one.
// It keeps nothing in memory, and the originals may be used from another thread than the rest.
class Store {
 public:
  explicit Store(std::filesystem::path directory) : directory_(std::move(directory)) {}

  struct Contents {
    std::optional<Generation> generation;  // the latest that can be read
    std::uint64_t last_number = 0;         // damaged ones included, so that no number is used twice
    std::vector<AddedTenant> tenants;
    std::vector<Error> damage;  // the files that were passed over
  };
  // Fails only where going on could destroy something: files that we may not read, or of a later release.
  [[nodiscard]] Result<Contents> load() const;
  // Renames a file that load() passed over to NAME.damaged, so that nothing overwrites it.
  static void set_aside(const Error& damage);

  // Held by the one daemon that may write, here and to the fabric.
  [[nodiscard]] Result<wire::UniqueFd> lock() const;

  // Ascending.
  [[nodiscard]] std::vector<std::uint64_t> numbers() const;
  [[nodiscard]] Result<Generation> read(std::uint64_t number) const;
  [[nodiscard]] Result<> write(const Generation& generation) const;
  void prune(std::size_t kept) const;
  [[nodiscard]] Result<> write(const std::vector<AddedTenant>& tenants) const;

  // Nothing can make these again, so there are two copies. Damage is appended to `damage`.
  [[nodiscard]] apply::Originals read_originals(std::vector<Error>& damage) const;
  [[nodiscard]] Result<> write(const apply::Originals& originals) const;

 private:
  [[nodiscard]] std::filesystem::path path_of(std::uint64_t number) const;

  std::filesystem::path directory_;
};

}  // namespace ibshare::service
