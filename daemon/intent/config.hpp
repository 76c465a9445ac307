#pragma once

#include <filesystem>
#include <string>

#include "base/log.hpp"
#include "formats/node_names.hpp"
#include "formats/yaml.hpp"
#include "mad/keys.hpp"
#include "mad/local_port.hpp"
#include "mad/pace.hpp"

namespace ibshare {

struct MetricsConfig {
  std::uint16_t port = 0;  // 0 is off
  std::string address = "127.0.0.1";
  std::size_t max_tenants = 1000;  // that get series of their own
};

struct ApiConfig {
  std::uint16_t port = 0;  // 0 is off
  std::string address;
  std::filesystem::path certificate_file;  // empty, with the key's, for plain HTTP on loopback
  std::filesystem::path key_file;
  std::filesystem::path tokens_file;
};

// ibshared's flags and configuration file. docs/configuration.md describes each key.
struct Config {
  std::filesystem::path policy_file;
  std::filesystem::path state_dir = "/var/lib/ibshare";
  bool cc = true;
  bool plugin = true;
  bool observe = false;
  bool lanes_by_input = true;
  std::optional<bool> adaptive_routing;  // empty: ask the switches
  bool rate_limiters = false;

  Duration period = std::chrono::milliseconds(500);
  bool clear_wait_counters = true;
  double read_back_rate = 200;  // MADs a second
  mad::Pace pace;
  mad::PortChoice port;
  mad::KeyFiles key_files;
  formats::NodeNames node_names;
  std::filesystem::path virtual_ports_file;

  std::size_t generations_kept = 100;
  bool shared_state = false;    // the standby manager's host sees the same state directory
  bool remote_manager = false;  // without the plugin: write although the master is on another host
  // Without the plugin: the manager's qos-policy.conf, to keep current, and its partitions.conf, to read.
  std::filesystem::path qos_policy_file;
  std::filesystem::path partitions_file;
  Duration rediscover = std::chrono::minutes(10);

  std::string query_group = "ibshare";     // "*" is everyone
  std::optional<Error> query_group_error;  // found at start
  std::string opensm_user;                 // empty: root, or the daemon's own user
  Level log_level = Level::info;
  MetricsConfig metrics;
  ApiConfig api;
};

// Overrides what the document sets. Relative paths start at its own directory.
Result<> read_config(const formats::YamlNode& root, Config& config);

}  // namespace ibshare
