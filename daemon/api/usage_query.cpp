#include "api/queries.hpp"
#include "formats/moment.hpp"
#include "formats/text.hpp"

namespace ibshare::api {

// With "since", a time as parse_moment() reads it.
Result<Json> usage_query(const Query& query) {
  const Status& status = query.status;
  IBSHARE_TRY(since, formats::at({"since"}, formats::parse_moment(query.json.value("since", "0"),
                                                                  status.now.unix_time)));
  usage::Period all = usage::sum(status.usage->history, since);
  const auto take_bytes = [&](const std::string& name) {
    const auto entry = all.tallies.extract(name);
    return entry ? entry.mapped().bytes : 0;
  };
  const auto when = [&](double time) {
    return all.start != 0 ? Json(static_cast<std::int64_t>(time)) : Json();
  };
  Json result{{"since", when(static_cast<double>(all.start))},
              {"until", when(status.usage->until)},
              {"unattributed_bytes", take_bytes(usage::unattributed)},
              {"forgotten_bytes", take_bytes(usage::forgotten)}};
  std::size_t unmetered = 0;
  if (status.report) {
    const auto of_a_host = [&](PortId port) { return !status.fabric().node_of(port).is_switch(); };
    unmetered = std::ranges::count_if(status.report->stuck_ports, of_a_host) +
                std::ranges::count_if(status.report->silent_ports, of_a_host);
  }
  result["unreliable_ports"] = status.report ? Json(unmetered) : Json();
  result["warnings"] = warnings_json(status.usage->warnings);

  std::set<std::string_view> present;
  for (const policy::Tenant& tenant : status.intent->policy->tenants) {
    present.insert(tenant.name);
    all.tallies.try_emplace(tenant.name);
  }
  Json::array_t tenants;
  for (const auto& [name, tally] : all.tallies) {
    const std::string parent = usage::parent_of(name);
    tenants.emplace_back(Json::object_t{{"name", name},
                                        {"bytes", tally.bytes},
                                        {"estimated_bytes", tally.estimated_bytes},
                                        {"below_guarantee_s", static_cast<double>(tally.short_ms) / 1000},
                                        {"parent", parent.empty() ? Json() : Json(parent)},
                                        {"removed", !present.contains(name)}});
  }
  result["tenants"] = std::move(tenants);
  return result;
}

}  // namespace ibshare::api
