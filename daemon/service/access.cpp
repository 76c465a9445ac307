#include "service/access.hpp"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "formats/values.hpp"

namespace ibshare::service {
namespace {

std::optional<unsigned> numeric_id(const std::string& text) {
  const auto id = formats::parse_integer(text, 0, 0xfffffffe);
  return id ? std::optional<unsigned>(*id) : std::nullopt;
}

}  // namespace

Result<AccessRules> AccessRules::of(const Config& config) {
  AccessRules rules{.own_user = geteuid(), .anyone_queries = config.query_group == "*"};
  const group* queries = getgrnam(config.query_group.c_str());
  rules.query_group = queries != nullptr ? queries->gr_gid : numeric_id(config.query_group);
  if (config.opensm_user.empty()) return rules;

  const passwd* opensm = getpwnam(config.opensm_user.c_str());
  rules.opensm_user = opensm != nullptr ? opensm->pw_uid : numeric_id(config.opensm_user);
  if (rules.opensm_user) return rules;
  return fail({}, "opensm_user: there is no user " + formats::quote(config.opensm_user),
              "name the user that OpenSM runs as");
}

api::Access AccessRules::to_control(const wire::Peer& peer) const {
  if (peer.uid == 0 || peer.uid == own_user) return api::Access::change;
  const bool member = query_group && std::ranges::find(peer.groups, *query_group) != peer.groups.end();
  return anyone_queries || member ? api::Access::query : api::Access::none;
}

bool AccessRules::may_feed(const wire::Peer& peer) const {
  return opensm_user ? peer.uid == *opensm_user : peer.uid == 0 || peer.uid == own_user;
}

std::optional<Error> query_group_error(const Config& config) {
  const auto rules = AccessRules::of(config);
  if (!rules || rules->anyone_queries || rules->query_group || config.query_group == Config().query_group)
    return std::nullopt;
  return Error{{},
               "query_group: there is no group " + formats::quote(config.query_group) +
                   ", so only root and ibshared's own user may query",
               "create it or name another, and restart ibshared"};
}

std::string user_name(uid_t uid) {
  passwd entry{};
  passwd* user = nullptr;
  std::array<char, 16384> strings;
  getpwuid_r(uid, &entry, strings.data(), strings.size(), &user);
  return user != nullptr ? user->pw_name : std::to_string(uid);
}

}  // namespace ibshare::service
