#pragma once

#include "apply/state.hpp"
#include "intent/disk.hpp"
#include "intent/intent.hpp"

namespace ibshare::intent {

// Of the generations and of tenants.json.
inline constexpr int state_format = 1;

// The state directory. It keeps nothing in memory, so each thread may have a copy.
class Store {
 public:
  // The disk must outlive it.
  Store(Disk& disk, Disk::Path directory) : disk_(&disk), directory_(std::move(directory)) {}

  struct Contents {
    std::optional<Generation> generation;  // the latest that is sound
    policy::Policy policy;                 // its own
    std::uint64_t last_number = 0;         // damaged ones included, so that no number is used twice
    Revision revision = 0;                 // likewise
    std::vector<AddedTenant> tenants;
    bool tenants_incomplete = false;  // one of their two files is missing or damaged
    std::vector<Error> damage;        // the files that were passed over
  };
  // Refuses only where going on could destroy something: files that we may not read, or of a later release.
  [[nodiscard]] Result<Contents> load() const;
  // Renames a file that was passed over to NAME.damaged, so that nothing overwrites it.
  void set_aside(const Error& damage) const;

  // Held by the one daemon that may write, here and to the fabric. Clears away what a crash left half
  // written.
  [[nodiscard]] Result<Disk::Lock> lock() const;

  // Ascending.
  [[nodiscard]] std::vector<std::uint64_t> numbers() const;
  // Its policy is not parsed.
  [[nodiscard]] Result<Generation> read(std::uint64_t number) const;
  [[nodiscard]] Result<> write(const Generation& generation) const;
  void remove(std::uint64_t number) const { disk_->remove(path_of(number)); }
  // An error means that they are not stored. The value says whether their second copy is.
  [[nodiscard]] Result<Result<>> write(const std::vector<AddedTenant>& tenants, Revision revision) const;

  // Nothing can make these again, so there are two copies. Damage is appended to `damage`.
  [[nodiscard]] apply::Originals read_originals(std::vector<Error>& damage) const;
  [[nodiscard]] Result<> write(const apply::Originals& originals) const;

 private:
  [[nodiscard]] Disk::Path path_of(std::uint64_t number) const;
  [[nodiscard]] Result<> load_generation(Contents& contents) const;
  [[nodiscard]] Result<> load_tenants(Contents& contents) const;

  Disk* disk_;
  Disk::Path directory_;
};

}  // namespace ibshare::intent
