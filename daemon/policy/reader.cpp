#include "policy/reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "formats/values.hpp"
#include "policy/selector.hpp"

namespace ibshare::policy {
namespace {

using formats::YamlNode;

// Sums of decimal fractions must not fail by a rounding error.
constexpr double rounding_slack = 1e-9;

Result<> read_weight(const YamlNode& node, Tenant& tenant) {
  IBSHARE_TRY(weight, node.as(formats::parse_number));
  if (weight < 1e-6 || weight > 1e9) {
    return node.error(fmt::format("{:g} is {}", weight, weight <= 0 ? "not positive" : "out of range"),
                      "write a number from 0.000001 to 1000000000");
  }
  tenant.weight = weight;
  return {};
}

Result<> read_min(const YamlNode& node, Tenant& tenant) {
  IBSHARE_TRY(text, node.text());
  if (const auto bare = formats::parse_number(text); bare && *bare >= 0) {
    if (*bare == 0) return {};
    return node.error(formats::quote(text) + " has no unit",
                      fmt::format("write {:g}% for a share of each link, or {:g} Gb/s for a rate",
                                  *bare < 1 ? *bare * 100 : *bare, *bare));
  }
  const bool share = text.find('%') != std::string::npos;
  IBSHARE_TRY(amount, node.as(share ? formats::parse_percentage : formats::parse_rate));
  (share ? tenant.min_share : tenant.min_gbps) = amount;
  return {};
}

Result<> read_max(const YamlNode& node, Tenant& tenant) {
  IBSHARE_TRY(text, node.text());
  if (text.find('%') != std::string::npos)
    return node.error("a cap cannot be a share of a link", "write a rate, like 20 Gb/s");
  IBSHARE_TRY(rate, node.as(formats::parse_rate));
  if (rate == 0) return node.error("a cap of 0 would silence the tenant", "remove the line to have no cap");
  for (const auto& [key, least] :
       {std::pair("min", tenant.min_gbps), {"min_per_port", tenant.min_per_port}}) {
    if (rate < least) {
      return node.error(fmt::format("{:g} Gb/s is below {}, {:g} Gb/s", rate, key, least),
                        "raise the cap or lower the guarantee");
    }
  }
  tenant.max = rate;
  return {};
}

Result<> read_limits(const YamlNode& node, Tenant& tenant) {
  if (const auto value = node.find("min_per_port")) {
    IBSHARE_TRY(rate, value->as(formats::parse_rate));
    tenant.min_per_port = rate;
  }
  if (const auto value = node.find("max_per_port")) {
    IBSHARE_TRY(rate, value->as(formats::parse_rate));
    if (rate == 0)
      return value->error("a cap of 0 would silence the tenant", "remove the line to have no cap");
    if (rate < tenant.min_per_port) {
      return value->error(
          fmt::format("{:g} Gb/s is below min_per_port, {:g} Gb/s", rate, tenant.min_per_port),
          "raise the cap or lower the guarantee");
    }
    tenant.max_per_port = rate;
  }
  if (const auto value = node.find("max_wait")) {
    IBSHARE_TRY(wait, value->as(formats::parse_duration));
    if (wait <= Duration{} || wait > std::chrono::seconds(1))
      return value->error("out of range", "write a time from 1ns to 1s, like 2us");
    tenant.max_wait = wait;
  }
  return {};
}

class PolicyReader {
 public:
  Result<Policy> read(const YamlNode& root) {
    policy_.file = root.where().file;
    // First, since a later version would have keys that this one does not know.
    if (const auto version = root.find("version"); version && !version->as(formats::parse_integer, 1, 1)) {
      return version->error("this release reads version 1 only", "write 'version: 1', or upgrade IBShare");
    }
    IBSHARE_CHECK(root.allow_keys({"version", "reserved_sls", "tenants"}));
    if (const auto reserved = root.find("reserved_sls")) {
      for (const YamlNode& item : reserved->items()) {
        IBSHARE_TRY(sl, item.as(formats::parse_integer, 0, 15));
        policy_.reserved_sls.set(sl);
      }
    }
    IBSHARE_TRY(tenants, root.require("tenants"));
    // A file cut short must not read as an order to remove every tenant.
    if (tenants.kind() == YamlNode::Kind::null)
      return tenants.error("none is listed", "indent them below, or write 'tenants: {}' to have none");
    IBSHARE_CHECK(read_tenants(tenants, std::nullopt, 1));
    return std::move(policy_);
  }

  Result<> extend(Policy& policy, const YamlNode& map, std::optional<TenantId> parent) {
    int depth = 1;
    for (auto outer = parent; outer; outer = policy.tenants[*outer].parent) ++depth;
    std::swap(policy, policy_);
    auto outcome = read_tenants(map, parent, depth);
    std::swap(policy, policy_);
    return outcome;
  }

 private:
  Result<> read_tenants(const YamlNode& map, std::optional<TenantId> parent, int depth) {
    IBSHARE_TRY(entries, map.entries());
    Tenant promised;
    for (const Tenant& sibling : policy_.tenants) {
      if (!parent || sibling.parent != parent) continue;
      promised.min_share += sibling.min_share;
      promised.min_gbps += sibling.min_gbps;
    }
    for (const YamlNode& node : entries) {
      if (depth > max_tenant_depth)
        return node.error(fmt::format("tenants nest deeper than the limit of {}", max_tenant_depth),
                          "flatten them");
      if (policy_.tenants.size() > max_tenants)
        return node.error(fmt::format("more than the limit of {} tenants", max_tenants), "merge some");
      IBSHARE_CHECK(formats::at(node.where(), check_name(node.key())));
      if (!parent && formats::lower(node.key()) == "default") {
        IBSHARE_CHECK(read_default(node));
        continue;
      }
      Tenant tenant{.name = parent ? policy_.tenants[*parent].name + "/" + node.key() : node.key(),
                    .parent = parent};
      IBSHARE_CHECK(read_tenant(node, tenant));
      if (parent) IBSHARE_CHECK(check_within(policy_.tenants[*parent], tenant, node, promised));
      const auto children = node.find("tenants");
      if (!children && !node.find("members"))
        return node.error("the tenant has no members", "list them under 'members', or write 'members: []'");
      const auto id = static_cast<TenantId>(policy_.tenants.size());
      policy_.tenants.push_back(std::move(tenant));
      if (children) IBSHARE_CHECK(read_tenants(*children, id, depth + 1));
    }
    return {};
  }

  Result<> read_default(const YamlNode& node) {
    for (const char* key : {"members", "exclude", "serves", "tenants"}) {
      if (const auto value = node.find(key))
        return value->error("the default tenant holds the ports that are in no other",
                            "remove the key, or rename the tenant");
    }
    Tenant& tenant = policy_.tenants[default_tenant];
    IBSHARE_CHECK(read_tenant(node, tenant));
    if (tenant.sl.value_or(Sl{0}) != Sl{0})
      return node.find("sl")->error("the default tenant is always on SL 0", "remove the line");
    return {};
  }

  Result<> read_tenant(const YamlNode& node, Tenant& tenant) {
    tenant.line = node.where().line;
    IBSHARE_CHECK(node.allow_keys({"members", "exclude", "weight", "min", "min_per_port", "max",
                                   "max_per_port", "max_wait", "sl", "serves", "tenants"}));
    if (const auto weight = node.find("weight")) IBSHARE_CHECK(read_weight(*weight, tenant));
    if (const auto min = node.find("min")) IBSHARE_CHECK(read_min(*min, tenant));
    IBSHARE_CHECK(read_limits(node, tenant));
    if (const auto max = node.find("max")) IBSHARE_CHECK(read_max(*max, tenant));
    if (const auto pin = node.find("sl")) {
      IBSHARE_TRY(sl, pin->as(formats::parse_integer, 0, 15));
      if (policy_.reserved_sls[sl])
        return pin->error(fmt::format("SL {} is in reserved_sls", sl),
                          "pin another, or take it off that list");
      tenant.sl = static_cast<Sl>(sl);
    }
    if (const auto members = node.find("members")) {
      for (const YamlNode& item : members->items()) IBSHARE_CHECK(read_member(item, tenant.members));
    }
    if (const auto exclude = node.find("exclude")) {
      for (const YamlNode& item : exclude->items()) IBSHARE_CHECK(read_member(item, tenant.exclude));
      if (tenant.members.empty() && !tenant.exclude.empty())
        return exclude->error("the tenant lists no members to take these from", "move it to one that does");
    }
    const auto serves = node.find("serves");
    return serves ? read_serves(*serves, tenant) : Result<>();
  }

  Result<> read_serves(const YamlNode& serves, Tenant& tenant) {
    for (const YamlNode& item : serves.items()) {
      const auto as_map = item.is_map() && item.allow_keys({"tenant"}) ? item.find("tenant") : std::nullopt;
      const std::string text = (as_map ? "tenant:" : "") + as_map.value_or(item).text().value_or("");
      if (item.is_list()) {
        IBSHARE_CHECK(read_serves(item, tenant));
      } else if (const auto name = named_tenant(text); !name) {
        IBSHARE_CHECK(read_member(item, tenant.serves));
      } else if (name->empty()) {
        return item.error("no tenant is named", "write it like \"tenant:physics\"");
      } else {
        tenant.serves.push_back({text, item.where().line});
      }
    }
    return {};
  }

  Result<> read_member(const YamlNode& item, std::vector<Member>& list) {
    // An alias for a list, as of servers that several tenants share.
    if (item.is_list()) {
      for (const YamlNode& inner : item.items()) IBSHARE_CHECK(read_member(inner, list));
      return {};
    }
    // Without quotes, YAML reads `pkey: 0x0a` as a map.
    for (const std::string kind : {"pkey", "switch"}) {
      if (!item.find(kind) || !item.allow_keys({kind})) continue;
      IBSHARE_TRY(text, item.find(kind)->text());
      return add_member(item, fmt::format("{}:{}", kind, text), list);
    }
    IBSHARE_TRY(text, item.text());
    for (const std::string_view one : split_member(text))
      IBSHARE_CHECK(add_member(item, std::string(one), list));
    return {};
  }

  Result<> add_member(const YamlNode& item, std::string text, std::vector<Member>& list) {
    const auto selector = parse_selector(text);
    if (!selector) return item.error(selector.error().what, selector.error().remedy);
    const auto count = [&](const std::string& pattern, std::size_t names) {
      names_ += names;
      if (has_wildcard(pattern)) wildcards_ += names;
    };
    if (const auto* hosts = std::get_if<HostSelector>(&*selector)) count(hosts->hosts, hosts->names);
    if (const auto* on = std::get_if<SwitchSelector>(&*selector)) count(on->switches, on->names);
    if (names_ > max_member_names || wildcards_ > max_wildcard_names) {
      return item.error(
          fmt::format("the policy's host lists pass the limit of {} names, or {} with wildcards",
                      max_member_names, max_wildcard_names),
          "narrow the ranges");
    }
    list.push_back({std::move(text), item.where().line});
    return {};
  }

  // A nested tenant divides its parent's share, so it can be promised only what the parent is.
  // `promised` adds up the guarantees of the parent's tenants so far.
  static Result<> check_within(const Tenant& parent, const Tenant& child, const YamlNode& node,
                               Tenant& promised) {
    promised.min_share += child.min_share;
    promised.min_gbps += child.min_gbps;
    const auto exceeds = [&](const char* key, double inner, double outer, const char* unit) {
      return node.find(key)->error(
          fmt::format("the tenants in {} need {:g}{}, and {} itself has {:g}{}", parent.name, inner, unit,
                      parent.name, outer, unit),
          fmt::format("give {} '{}: {:g}{}' or more, or lower this", parent.name, key, inner, unit));
    };
    if (promised.min_share > parent.min_share + rounding_slack)
      return exceeds("min", promised.min_share * 100, parent.min_share * 100, "%");
    if (promised.min_gbps > parent.min_gbps + rounding_slack)
      return exceeds("min", promised.min_gbps, parent.min_gbps, " Gb/s");
    if (child.min_per_port > parent.min_per_port)
      return exceeds("min_per_port", child.min_per_port, parent.min_per_port, " Gb/s");
    if (child.max && parent.max && *child.max > *parent.max)
      return exceeds("max", *child.max, *parent.max, " Gb/s");
    if (child.max_per_port && parent.max_per_port && *child.max_per_port > *parent.max_per_port) {
      return exceeds("max_per_port", *child.max_per_port, *parent.max_per_port, " Gb/s");
    }
    return {};
  }

  Policy policy_;
  std::size_t names_ = 0;
  std::size_t wildcards_ = 0;
};

}  // namespace

// Names appear in metrics, shell variables and OpenSM's files.
Result<> check_name(const std::string& name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
  };
  if (!name.empty() && name.size() <= 64 && name[0] != '-' && std::ranges::all_of(name, allowed)) return {};
  return fail({}, formats::quote(name) + " cannot be a tenant's name",
              "use up to 64 ASCII letters, digits, '_', '.' and '-'");
}

Result<Policy> policy_from_yaml(const formats::YamlNode& root) { return PolicyReader().read(root); }

Result<> add_tenants(Policy& policy, const formats::YamlNode& map, std::optional<TenantId> parent) {
  return PolicyReader().extend(policy, map, parent);
}

Result<Policy> parse_policy(std::string_view text, const std::string& file) {
  return formats::parse_yaml(text, file).and_then(policy_from_yaml);
}

Result<Policy> read_policy(const std::filesystem::path& path) {
  return formats::read_yaml(path).and_then(policy_from_yaml);
}

}  // namespace ibshare::policy
