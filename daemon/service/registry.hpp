#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plan/deployment.hpp"
#include "service/config.hpp"
#include "service/finding.hpp"
#include "service/store.hpp"

namespace ibshare::service {

// Who asked for a change, and when.
struct Origin {
  std::string user;
  std::int64_t time = 0;  // Unix
};

// What the operator wants: the current generation and the added tenants, planned for the current site.
// A change is planned, admitted and stored before it takes effect, so one that fails changes nothing.
class Registry {
 public:
  // The configuration must outlive it.
  explicit Registry(const Config& config) : config_(config), store_(config.state_dir) {}

  // The stored generation holds, unless the policy file differs from the one last accepted from that path.
  // Fails if there is neither.
  Result<> open();

  // Locks the state directory and reads it again, for another daemon may have used it.
  Result<> take_over();
  void release() { lock_ = {}; }
  [[nodiscard]] bool in_charge() const { return config_.observe || lock_; }
  // Without the lock: follows what the daemon in charge stores.
  void refresh();

  // Plans for a site, unless it already has. A policy file that has waited for one gets its turn.
  void plan_for(std::shared_ptr<const Subnet> site, const Origin& origin);
  // The policy file becomes the policy at the next plan_for(), if it is admitted.
  void reread_file();
  // Whether plan_for() has work left that a full disk, for one, has held up.
  [[nodiscard]] bool unfinished() const { return pending_ || store_error_; }

  // These need in_charge(), and all but remove_tenant() a site.
  [[nodiscard]] Answer<std::shared_ptr<const Deployment>> try_policy(const PolicySource& source) const;
  Answer<> apply(const PolicySource& source, const Origin& origin);
  Answer<> rollback(std::optional<std::uint64_t> number, const Origin& origin);
  Answer<> restore(const Origin& origin);
  // Adding the same tenant again only renews its expiry.
  Answer<> add_tenant(AddedTenant tenant);
  // With the tenants added inside it.
  Answer<> remove_tenant(const std::string& name);
  void expire(std::int64_t now);

  // Number 0 until a policy has been accepted.
  [[nodiscard]] const Generation& generation() const { return generation_; }
  [[nodiscard]] const std::vector<AddedTenant>& added() const { return added_; }
  // With the added tenants. Before any is accepted, the policy file's.
  [[nodiscard]] const policy::Policy& policy() const { return policy_; }
  [[nodiscard]] plan::SlAssignment sls() const;
  [[nodiscard]] const std::shared_ptr<const Deployment>& deployment() const { return deployment_; }
  [[nodiscard]] const Store& store() const { return store_; }
  [[nodiscard]] Findings findings() const;

 private:
  struct Pending {
    PolicySource source;
    std::string cause;
  };

  Result<> load();
  Result<> read_file(const std::string& cause);
  void try_pending(const Origin& origin);
  [[nodiscard]] Answer<std::shared_ptr<const Deployment>> deploy(const PolicySource& source,
                                                                 const std::vector<AddedTenant>& added,
                                                                 const plan::SlAssignment& sls) const;
  [[nodiscard]] Answer<std::shared_ptr<const Deployment>> admit(const PolicySource& source,
                                                                const plan::SlAssignment& sls) const;
  Answer<> commit(Generation next, std::shared_ptr<const Deployment> deployment, const Origin& origin);
  Answer<> commit(std::vector<AddedTenant> added, std::shared_ptr<const Deployment> deployment);
  Answer<> remove_tenants(const std::vector<std::string>& names);
  void use(std::shared_ptr<const Deployment> deployment);
  void keep_sls();

  const Config& config_;
  Store store_;
  wire::UniqueFd lock_;
  Generation generation_;
  std::uint64_t last_number_ = 0;
  std::vector<AddedTenant> added_;
  policy::Policy policy_;
  std::optional<Pending> pending_;
  std::shared_ptr<const Subnet> site_;
  std::shared_ptr<const Deployment> deployment_;

  std::vector<Error> damage_;
  std::optional<Error> file_error_;
  std::optional<Error> plan_error_;
  std::optional<Error> store_error_;
};

}  // namespace ibshare::service
