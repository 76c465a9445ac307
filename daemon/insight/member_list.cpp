#include "insight/member_list.hpp"

#include <algorithm>

#include "policy/reader.hpp"

namespace ibshare::insight {

Result<Json> list_members(const policy::HostIndex& index, const std::vector<std::string>& members,
                          const std::vector<std::string>& exclude) {
  // Through the policy's reader, for its checks and limits.
  Json text;
  text["tenants"]["list"] = {{"members", members}, {"exclude", exclude}};
  auto read = policy::parse_policy(json_text(text), "");
  if (!read) return fail({}, read.error().what, read.error().remedy);
  const TenantId id{1};
  read->tenants[id].name = "the list";
  const auto listed = policy::match_members(*read, index).listed[id];

  const Fabric& fabric = index.fabric();
  Json out{{"ports", Json::array()}, {"warnings", Json::array()}};
  for (const policy::HostIndex::Host& host : index.hosts()) {
    if (!std::ranges::binary_search(listed->ports, host.port)) continue;
    formats::Scanner shown(host.shown);
    out["ports"].push_back({{"guid", to_string(fabric[host.port].guid)},
                            {"host", shown.word()},
                            {"adapter", shown.rest()},
                            {"port", fabric[host.port].number},
                            {"cabled_to", fabric.name(fabric[host.port].peer)}});
  }
  for (const Error& warning : listed->warnings)
    out["warnings"].push_back(Error{{}, warning.what, warning.remedy}.text());
  return out;
}

}  // namespace ibshare::insight
