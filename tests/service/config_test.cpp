#include <sstream>

#include "policy/reader.hpp"
#include "service/access.hpp"
#include "tests/service/rig.hpp"

namespace ibshare::service {
namespace {

Result<Config> config_from(const std::string& text) {
  Config config;
  IBSHARE_TRY(root, formats::parse_yaml(text, "/etc/x/ibshared.yaml"));
  IBSHARE_CHECK(read_config(root, config));
  return config;
}

// The samples comment settings out with a '#' that no space follows. Prose has the space.
std::string sample_switched_on(std::string_view name, std::string_view except = "no such key") {
  const std::string text = formats::read_file(testing::source_path(name), formats::mebibyte).value();
  std::string result;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t mark = line.find_first_not_of(' ');
    const bool setting = mark != std::string::npos && line[mark] == '#' && line.size() > mark + 2 &&
                         (line[mark + 1] != ' ' || line[mark + 2] == ' ');
    if (setting && line.find(except) == std::string::npos) line.erase(mark, 1);
    result += line + '\n';
  }
  return result;
}

TEST(Samples, TheConfigurationShowsTheRealDefaults) {
  const Config shown = config_from(sample_switched_on("config/ibshared.yaml", "node_name_map")).value();
  const auto summary = [](const Config& c) {
    return std::tuple(c.cc, c.lanes_by_input, c.adaptive_routing, c.plugin, c.observe, c.period,
                      c.clear_wait_counters, c.read_back_rate, c.pace, c.generations_kept, c.shared_state,
                      c.remote_manager, c.rediscover, c.query_group, c.log_level);
  };
  EXPECT_TRUE(summary(shown) == summary(Config()));
  EXPECT_EQ(shown.port.device, "mlx5_0");
  EXPECT_EQ(shown.key_files.cc_key, "/etc/ibshare/cc_key");
}

TEST(Samples, ThePolicyReadsAsShippedAndWithItsExamples) {
  EXPECT_EQ(policy::read_policy(testing::source_path("config/policy.yaml")).value().tenants.size(), 1);
  EXPECT_EQ(policy::parse_policy(sample_switched_on("config/policy.yaml"), "").value().tenants.size(), 4U);
}

TEST(Config, SaysWhereAndWhatIsWrong) {
  const auto error = [](const std::string& text) { return config_from(text).error().text(); };
  EXPECT_THAT(error("cc: off\nperoid: 1s"),
              ::testing::AllOf(HasSubstr("ibshared.yaml:2"), HasSubstr("period")));
  EXPECT_THAT(error("period: 1ms"), HasSubstr("from 20 ms"));
  EXPECT_THAT(error("mads: {window: 500}"), HasSubstr("128"));
  EXPECT_THAT(error("version: 2"), HasSubstr("version 1 only"));
  EXPECT_EQ(config_from("keys: {m_key_file: secret}")->key_files.m_key, "/etc/x/secret");
}

TEST(Config, TheApiNeedsTokensAndTlsBeyondLoopback) {
  const auto api = [](const std::string& keys) { return config_from("api: {" + keys + "}"); };
  EXPECT_EQ(api("listen: '[::1]:9684', tokens_file: t")->api.address, "::1");
  EXPECT_EQ(api("listen: '0.0.0.0:9684', tokens_file: t, certificate_file: c, key_file: k")->api.port, 9684);
  EXPECT_EQ(api("listen: off")->api.port, 0);
  EXPECT_THAT(api("listen: '127.0.0.1:9684'").error().what, HasSubstr("tokens_file"));
  for (const std::string listen : {"0.0.0.0:9684", "[::]:9684", "10.0.0.127:9684"})
    EXPECT_THAT(api("tokens_file: t, listen: '" + listen + "'").error().what, HasSubstr("without TLS"));
  for (const std::string listen : {"9684", "127.0.0.1", "::1:9684", "[]:1", "[", "127.0.0.1:0", "sm1:9684"})
    EXPECT_THAT(api("tokens_file: t, listen: '" + listen + "'").error().what,
                HasSubstr("address and a port"));
}

TEST(AccessRules, GiveChangesToRootAndOurUserAndQueriesToTheGroup) {
  AccessRules rules{.own_user = 100, .query_group = 7};
  EXPECT_EQ(rules.to_control({0, {0}}), Access::change);
  EXPECT_EQ(rules.to_control({100, {1}}), Access::change);
  EXPECT_EQ(rules.to_control({5, {1, 7}}), Access::query);
  EXPECT_EQ(rules.to_control({5, {1}}), Access::none);
  EXPECT_TRUE(rules.may_feed({0, {0}}));
  EXPECT_FALSE(rules.may_feed({5, {7}}));
  rules.opensm_user = 5;
  EXPECT_TRUE(rules.may_feed({5, {}}) && !rules.may_feed({100, {}}));
}

TEST_F(Service, AQueryGroupThatDoesNotExistIsAFinding) {
  for (const char* group : {"ibshare", "*", "4242", "root"}) {
    config.query_group = group;
    EXPECT_FALSE(query_group_error(config)) << group;
  }
  config.query_group = "no-such-group";
  config.query_group_error = query_group_error(config);
  Rig rig(config);
  rig.connect();
  EXPECT_THAT(rig.ask({{"command", "status"}})["result"]["findings"].dump(),
              HasSubstr("there is no group 'no-such-group'"));
}

TEST_F(Service, RequestsNeedTheirRights) {
  Rig rig(config);
  rig.connect();
  EXPECT_TRUE(rig.ask({{"command", "status"}}, Access::query).contains("result"));
  EXPECT_EQ(rig.ask({{"command", "status"}}, Access::none)["error"]["what"], "permission denied");
  for (const char* command : {"apply", "dry-run", "rollback", "restore", "tenant-add", "tenant-put",
                              "tenant-update", "tenant-remove"}) {
    EXPECT_EQ(rig.ask({{"command", command}}, Access::query)["error"]["what"], "permission denied")
        << command;
  }
}

TEST_F(Service, MalformedRequestsAreBadInput) {
  Rig rig(config);
  rig.connect();
  for (const char* line :
       {"7", "{}", R"({"command": 1})", R"({"command": "fly"})", R"({"command": "env"})",
        R"({"command": "status", "version": 2})", R"({"command": "rollback", "generation": "x"})",
        R"({"command": "tenant-add", "name": "x", "members": [1]})"}) {
    EXPECT_EQ(rig.ask(Json::parse(line))["error"]["code"], 2) << line;
  }
}

}  // namespace
}  // namespace ibshare::service
