#include "lab/live/messages.hpp"

#include <nlohmann/json.hpp>

namespace ibshare::lab {
namespace {

std::string one_line(const nlohmann::json& json) {
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

std::optional<DaemonStatus> parse_status(const std::string& text) {
  try {
    const auto json = nlohmann::json::parse(text);
    DaemonStatus status{.state = json.at("state")};
    for (const auto& tenant : json.at("tenants")) {
      if (tenant.at("sl").is_number())
        status.sls[tenant.at("name")] = static_cast<Sl>(tenant.at("sl").get<int>() & 15);
    }
    return status;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

std::string mads_json(const MadCounts& counts, const Fabric& fabric) {
  auto out = nlohmann::json::array();
  for (const auto& [kind, count] : counts.by_kind) {
    const char* mad_class = kind.mad_class == MadClass::subnet        ? "subnet"
                            : kind.mad_class == MadClass::performance ? "performance"
                                                                      : "cc";
    out.push_back({{"class", mad_class},
                   {"method", kind.method == MadMethod::set ? "set" : "get"},
                   {"attribute", kind.attribute},
                   {"device", fabric[kind.device].host_name()},
                   {"guid", to_string(fabric[kind.device].guid)},
                   {"count", count}});
  }
  return one_line(out);
}

std::string sent_json(const std::map<std::string, std::uint64_t>& bytes) { return one_line(bytes); }

std::string rates_json(const std::map<std::string, Gbps>& rates) { return one_line(rates); }

}  // namespace ibshare::lab
