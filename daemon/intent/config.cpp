#include "intent/config.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include "formats/values.hpp"

namespace ibshare {
namespace {

using formats::YamlNode;
using namespace std::chrono_literals;

// Each leaves its target alone where the key is absent.
class Section {
 public:
  explicit Section(YamlNode map) : map_(std::move(map)) {}

  template <class T, class Parser, class... Limits>
  Result<> parsed(std::string_view key, T& target, Parser parse, Limits... limits) const {
    const auto node = map_.find(key);
    if (!node) return {};
    IBSHARE_TRY(value, node->as(parse, limits...));
    target = static_cast<T>(value);
    return {};
  }

  Result<> flag(std::string_view key, bool& target) const { return parsed(key, target, formats::parse_bool); }

  template <class T>
  Result<> integer(std::string_view key, T& target, std::int64_t least, std::int64_t most) const {
    return parsed(key, target, formats::parse_integer, least, most);
  }

  Result<> text(std::string_view key, std::string& target) const {
    return parsed(key, target,
                  [](std::string_view value) -> Result<std::string> { return std::string(value); });
  }

  Result<> duration(std::string_view key, Duration& target, Duration least, Duration most) const {
    IBSHARE_CHECK(parsed(key, target, formats::parse_duration));
    if (target >= least && target <= most) return {};
    return map_.find(key)->error("out of range",
                                 fmt::format("write a time from {} to {}", formats::format_duration(least),
                                             formats::format_duration(most)));
  }

  Result<> path(std::string_view key, std::filesystem::path& target) const {
    std::string value;
    IBSHARE_CHECK(text(key, value));
    if (!value.empty()) target = std::filesystem::path(map_.where().file).parent_path() / value;
    return {};
  }

 private:
  YamlNode map_;
};

Result<> read_pace(const YamlNode& node, mad::Pace& pace) {
  IBSHARE_CHECK(node.allow_keys({"window", "smp_window", "per_device", "max_rate", "timeout", "retries"}));
  const Section mads(node);
  IBSHARE_CHECK(mads.integer("window", pace.window, 1, mad::max_window));
  IBSHARE_CHECK(mads.integer("smp_window", pace.smp_window, 1, mad::max_window));
  IBSHARE_CHECK(mads.integer("per_device", pace.per_device, 1, mad::max_window));
  IBSHARE_CHECK(mads.integer("max_rate", pace.max_rate, 0, 10'000'000));
  IBSHARE_CHECK(mads.duration("timeout", pace.timeout, 1ms, mad::max_timeout));
  return mads.integer("retries", pace.retries, 0, 20);
}

Result<> read_port_choice(const YamlNode& node, mad::PortChoice& choice) {
  IBSHARE_CHECK(node.allow_keys({"device", "number", "guid"}));
  const Section port(node);
  IBSHARE_CHECK(port.text("device", choice.device));
  IBSHARE_CHECK(port.integer("number", choice.number, 0, 254));
  return port.parsed("guid", choice.guid, formats::parse_guid);
}

Result<> read_key_files(const YamlNode& node, mad::KeyFiles& files) {
  IBSHARE_CHECK(node.allow_keys({"m_key_file", "guid2mkey_file", "cc_key_file", "guid2cckey_file"}));
  const Section keys(node);
  IBSHARE_CHECK(keys.path("m_key_file", files.m_key));
  IBSHARE_CHECK(keys.path("guid2mkey_file", files.guid2mkey));
  IBSHARE_CHECK(keys.path("guid2cckey_file", files.guid2cckey));
  return keys.path("cc_key_file", files.cc_key);
}

Result<> read_metrics(const YamlNode& node, MetricsConfig& config) {
  IBSHARE_CHECK(node.allow_keys({"port", "address", "max_tenants"}));
  const Section metrics(node);
  IBSHARE_CHECK(metrics.integer("port", config.port, 0, 65535));
  IBSHARE_CHECK(metrics.text("address", config.address));
  in6_addr parsed{};
  if (inet_pton(AF_INET, config.address.c_str(), &parsed) != 1 &&
      inet_pton(AF_INET6, config.address.c_str(), &parsed) != 1) {
    return node.find("address")->error("not an IP address", "write one like 127.0.0.1, or 0.0.0.0 for all");
  }
  return metrics.integer("max_tenants", config.max_tenants, 0, 100'000);
}

Result<> read_api(const YamlNode& node, ApiConfig& config) {
  IBSHARE_CHECK(node.allow_keys({"listen", "certificate_file", "key_file", "tokens_file"}));
  const Section api(node);
  IBSHARE_CHECK(api.path("certificate_file", config.certificate_file));
  IBSHARE_CHECK(api.path("key_file", config.key_file));
  IBSHARE_CHECK(api.path("tokens_file", config.tokens_file));
  if (node.kind() == YamlNode::Kind::null) return {};
  IBSHARE_TRY(listen, node.require("listen"));
  IBSHARE_TRY(text, listen.text());
  if (formats::lower(text) == "off") return {};

  const std::size_t colon = std::min(text.rfind(':'), text.size());
  const bool ipv6 = text.starts_with('[') && text[colon - 1] == ']';
  config.address = ipv6 ? text.substr(1, colon - 2) : text.substr(0, colon);
  if (config.address == "localhost") config.address = "127.0.0.1";
  const auto port = formats::parse_integer(text.substr(std::min(colon + 1, text.size())), 1, 65535);
  in6_addr parsed{};
  if (!port || inet_pton(ipv6 ? AF_INET6 : AF_INET, config.address.c_str(), &parsed) != 1)
    return listen.error("not an IP address and a port", "write it like 0.0.0.0:9684, or \"[::]:9684\"");
  config.port = static_cast<std::uint16_t>(*port);

  if (config.tokens_file.empty())
    return node.error("there is no tokens_file", "name the file of clients' tokens");
  const bool loopback = ipv6 ? IN6_IS_ADDR_LOOPBACK(&parsed) : parsed.s6_addr[0] == 127;
  if (config.certificate_file.empty() != config.key_file.empty())
    return node.error("TLS needs both certificate_file and key_file", "name the other too");
  if (!config.key_file.empty() || loopback) return {};
  return listen.error("tokens would cross the network without TLS",
                      "give certificate_file and key_file, or listen on 127.0.0.1");
}

Result<> read_choices(const YamlNode& root, Config& config) {
  if (const auto node = root.find("cc")) {
    IBSHARE_TRY(choice, node->one_of({"auto", "off"}));
    config.cc = choice == 0;
  }
  if (const auto node = root.find("adaptive_routing"); node && !node->one_of({"auto"})) {
    const auto on = node->as(formats::parse_bool);
    if (!on) return node->error("this is none of auto, true and false", "write one of those");
    config.adaptive_routing = *on;
  }
  if (const auto node = root.find("log_level")) {
    IBSHARE_TRY(choice, node->one_of({"debug", "info", "warning", "error"}));
    config.log_level = static_cast<Level>(choice);
  }
  return {};
}

}  // namespace

Result<> read_config(const YamlNode& root, Config& config) {
  if (const auto version = root.find("version"); version && !version->as(formats::parse_integer, 1, 1)) {
    return version->error("this release reads version 1 only", "write 'version: 1', or upgrade IBShare");
  }
  IBSHARE_CHECK(root.allow_keys(
      {"version",        "cc",         "lanes_by_input",      "adaptive_routing",   "plugin",
       "observe",        "period",     "clear_wait_counters", "read_back_rate",     "mads",
       "port",           "keys",       "node_name_map",       "generations_kept",   "shared_state",
       "remote_manager", "rediscover", "query_group",         "opensm_user",        "log_level",
       "metrics",        "api",        "rate_limiters",       "virtual_ports_file", "qos_policy_file",
       "partitions_file"}));
  const Section top(root);
  IBSHARE_CHECK(read_choices(root, config));
  IBSHARE_CHECK(top.flag("plugin", config.plugin));
  IBSHARE_CHECK(top.flag("lanes_by_input", config.lanes_by_input));
  IBSHARE_CHECK(top.flag("rate_limiters", config.rate_limiters));
  IBSHARE_CHECK(top.flag("observe", config.observe));
  IBSHARE_CHECK(top.duration("period", config.period, 20ms, 1min));
  IBSHARE_CHECK(top.flag("clear_wait_counters", config.clear_wait_counters));
  IBSHARE_CHECK(top.integer("read_back_rate", config.read_back_rate, 0, 100'000));
  IBSHARE_CHECK(top.integer("generations_kept", config.generations_kept, 2, 10'000));
  IBSHARE_CHECK(top.flag("shared_state", config.shared_state));
  IBSHARE_CHECK(top.flag("remote_manager", config.remote_manager));
  IBSHARE_CHECK(top.duration("rediscover", config.rediscover, 1s, 24h));
  IBSHARE_CHECK(top.path("qos_policy_file", config.qos_policy_file));
  IBSHARE_CHECK(top.path("partitions_file", config.partitions_file));
  IBSHARE_CHECK(top.text("query_group", config.query_group));
  IBSHARE_CHECK(top.text("opensm_user", config.opensm_user));
  if (const auto node = root.find("mads")) IBSHARE_CHECK(read_pace(*node, config.pace));
  if (const auto node = root.find("port")) IBSHARE_CHECK(read_port_choice(*node, config.port));
  if (const auto node = root.find("keys")) IBSHARE_CHECK(read_key_files(*node, config.key_files));
  if (const auto node = root.find("metrics")) IBSHARE_CHECK(read_metrics(*node, config.metrics));
  if (const auto node = root.find("api")) IBSHARE_CHECK(read_api(*node, config.api));

  IBSHARE_CHECK(top.path("virtual_ports_file", config.virtual_ports_file));
  std::filesystem::path name_map;
  IBSHARE_CHECK(top.path("node_name_map", name_map));
  if (name_map.empty()) return {};
  IBSHARE_TRY(names, formats::read_node_names(name_map));
  config.node_names = std::move(names);
  return {};
}

}  // namespace ibshare
