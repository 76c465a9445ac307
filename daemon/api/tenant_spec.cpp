#include "api/tenant_spec.hpp"

#include <algorithm>
#include <cmath>

#include "formats/text.hpp"

namespace ibshare::api {
namespace {

Result<> read_key(const std::string& key, const ParsedJson& value, intent::AddedTenant& tenant) {
  if (key == "tenants")
    return fail({}, "tenants: nested tenants are added one by one", "name each PARENT/NAME");
  if (value.is_array() && std::ranges::all_of(value, &ParsedJson::is_string)) {
    value.get_to(key == "members" ? tenant.members : tenant.lists[key]);
  } else if (!value.is_string() && !value.is_number()) {
    return fail({}, formats::quote(key) + " has a value of the wrong kind",
                "give a string, a number or a list of strings");
  } else {
    (key == "members" ? tenant.members.emplace_back() : tenant.keys[key]) =
        value.is_string() ? value.get<std::string>() : value.dump();
  }
  return {};
}

}  // namespace

Result<> read_expiry(const ParsedJson& seconds, Now now, intent::AddedTenant& tenant) {
  constexpr double ten_years = 315'360'000;
  if (!seconds.is_number()) return fail({}, "expires_in_s is not a number", "give seconds");
  const double lifetime = seconds;
  if (lifetime <= 0 || lifetime > ten_years)
    return fail({}, "the expiry is out of range", "give 1s to ten years");
  tenant.expires = static_cast<std::int64_t>(std::ceil(now.unix_time + lifetime));
  return {};
}

Result<std::set<std::string>> read_spec(const ParsedJson& spec, Now now, intent::AddedTenant& tenant) {
  if (!spec.is_object())
    return fail({}, "the tenant is not a JSON object",
                R"(write it like {"members": ["gpu[01-08]"], "weight": 2})");
  std::set<std::string> named;
  for (const auto& [typed, value] : spec.items()) {
    // As a policy's keys match.
    std::string key = formats::lower(formats::trim(typed));
    std::ranges::replace(key, '-', '_');
    if (!named.insert(key).second)
      return fail({}, "duplicate key " + formats::quote(key), "remove one of them");
    if (value.is_null()) continue;
    IBSHARE_CHECK(key == "expires_in_s" ? read_expiry(value, now, tenant) : read_key(key, value, tenant));
  }
  return named;
}

Json spec_json(const intent::AddedTenant& tenant) {
  Json spec{{"members", tenant.members}};
  for (const auto& [key, text] : tenant.keys) {
    const ParsedJson number = ParsedJson::parse(text, nullptr, false);
    spec[key] = number.is_number() && number.dump() == text ? Json::parse(text) : Json(text);
  }
  for (const auto& [key, list] : tenant.lists) spec[key] = list;
  return spec;
}

}  // namespace ibshare::api
