#pragma once

#include <set>

#include "intent/config.hpp"
#include "intent/store.hpp"

namespace ibshare::intent {

// Carries out orders, one at a time and on any thread. A change is planned, admitted and stored before it
// takes effect, so one that fails changes nothing.
class Registry {
 public:
  // Both must outlive it.
  Registry(const Config& config, Disk& disk) : config_(config), disk_(disk), store_(disk, config.state_dir) {}

  // The stored generation holds, unless the policy file differs from the one last read from that path.
  // Fails if there is neither.
  Result<Receipt> open();
  // Every change but Remove needs a site.
  Receipt run(const Order& order);

 private:
  using Planned = std::shared_ptr<const Deployment>;
  struct Pending {
    PolicySource source;
    std::string cause;
  };

  // registry.cpp: the state directory, the policy file and the subnet
  [[nodiscard]] bool in_charge() const { return config_.observe || lock_; }
  Result<> load();
  Result<> take_over();
  Result<> read_file(const std::string& cause);
  Result<> read_virtual_ports();
  void settle();
  void try_pending();
  void expire();
  [[nodiscard]] Result<Planned> deploy(policy::Policy policy, const plan::SlAssignment& sls) const;
  [[nodiscard]] Result<Planned> try_policy(const PolicySource& source, const plan::SlAssignment& sls,
                                           bool admit = true) const;
  void use(Planned deployment);
  Result<> store(const Generation& generation);
  Result<> store(const std::vector<AddedTenant>& added, Revision revision);
  void save();
  Receipt attempt(const Change& change, const std::string& user);
  std::vector<Receipt> attempt_each(const Order& order);
  Receipt conclude();

  // changes.cpp
  static Result<> carry_out(Upkeep /*nothing*/) { return {}; }
  Result<> carry_out(Reload reload);
  Result<> carry_out(const Apply& apply);
  Result<> carry_out(const Rollback& rollback);
  Result<> carry_out(Restore restore);
  Result<> carry_out(const AddedTenant& tenant);
  Result<> carry_out(const Remove& remove);
  Result<> carry_out(const Put& put);
  std::vector<Receipt> attempt_together(const Order& order);
  Result<> commit_staged(const Deployment& before, const std::vector<Receipt>& receipts);
  Result<> place(AddedTenant tenant, const AddedTenant* old);
  Result<const AddedTenant*> find_added(const std::string& name, bool needed, const Condition& condition);
  Result<> check(const Condition& condition, const std::string& name, std::optional<Revision> last_change);
  tl::unexpected<Error> object(Objection why, std::string what, std::string remedy);
  Result<> remove(std::set<std::string> names);
  [[nodiscard]] bool in_force(const PolicySource& source);
  Result<> commit(Generation next, Planned deployment);
  Result<> commit(std::vector<AddedTenant> added, Planned deployment);

  const Config& config_;
  Disk& disk_;
  Store store_;
  Disk::Lock lock_;
  Intent intent_;
  std::uint64_t last_number_ = 0;
  std::optional<Pending> pending_;  // the policy file, waiting for a subnet that it fits
  std::string file_digest_;
  policy::OtherNames names_{config_.node_names};
  std::string virtual_ports_digest_;
  std::shared_ptr<const Subnet> site_;
  TimePoint next_settling_{};
  bool generation_unsaved_ = false;
  bool tenants_unsaved_ = false;

  // Of the order under way.
  std::string user_;
  Now now_;
  Receipt receipt_;
  bool staging_ = false;  // changes go into the intent unplanned and unstored, for commit_staged()

  std::vector<Error> damage_;
  std::optional<Error> lock_error_;
  std::optional<Error> file_error_;
  std::optional<Error> virtual_ports_error_;
  std::optional<Error> plan_error_;
  std::optional<Error> store_error_;
};

}  // namespace ibshare::intent
