#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "api/requests.hpp"

namespace ibshare::service {

// Who may do what on the sockets.
struct AccessRules {
  uid_t own_user = 0;
  bool anyone_queries = false;
  std::optional<gid_t> query_group;
  std::optional<uid_t> opensm_user;

  // A query group that does not exist admits nobody; an OpenSM user that does not exist is an error.
  static Result<AccessRules> of(const Config& config);

  [[nodiscard]] api::Access to_control(const wire::Peer& peer) const;
  [[nodiscard]] bool may_feed(const wire::Peer& peer) const;
};

// The number, if there is no name.
std::string user_name(uid_t uid);

// If the configuration names a group that does not exist. The default one comes only with the package.
std::optional<Error> query_group_error(const Config& config);

}  // namespace ibshare::service
