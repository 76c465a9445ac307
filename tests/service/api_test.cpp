// Changes as the API makes them. tests/e2e/api_test.sh has the server.
#include <fmt/core.h>

#include "https/tokens.hpp"
#include "tests/service/rig.hpp"

namespace ibshare::service {
namespace {

Json tenant_request(Rig& rig, const std::string& verb, const std::string& name, const char* spec = "{}",
                    Json more = Json::object()) {
  more.update({{"command", "tenant-" + verb}, {"tenant", name}, {"spec", Json::parse(spec)}});
  const Json reply = rig.ask(more);
  return reply.contains("result") ? reply["result"] : reply["error"];
}

TEST_F(Service, AnUpdateKeepsWhatItDoesNotNameAndOutlivesARestart) {
  Rig rig(config);
  rig.connect();
  const Json made =
      tenant_request(rig, "put", "job", R"({"members": ["l03", "r03"], "min": "20%", "max": "90Gb/s",
                                  "serves": ["l04", "r04"], "expires_in_s": 600})");
  tenant_request(rig, "put", "job/step", R"({"members": "l03", "min": "10%"})");
  rig.add("later");
  const Json updated = tenant_request(rig, "update", "job", R"({"Weight": 3, "max": null})");
  EXPECT_EQ(updated["sl"], made["sl"]);
  EXPECT_EQ(updated["expires"], made["expires"]);
  const Json list = rig.ask({{"command", "tenant-list"}});
  const Json shown = tenant_request(rig, "show", "job");
  EXPECT_EQ(shown["weight"], 3);
  EXPECT_EQ(shown["spec"].dump(),
            R"({"members":["l03","r03"],"min":"20%","weight":3,"serves":["l04","r04"]})");
  EXPECT_EQ(tenant_request(rig, "show", "job/step")["parent"], "job");
  rig.restart();
  EXPECT_EQ(rig.ask({{"command", "tenant-list"}}), list);
  EXPECT_TRUE(tenant_request(rig, "put", "job", shown["spec"].dump().c_str())["expires"].is_null());
}

TEST_F(Service, AnUpdateThatDoesNotFitChangesNothing) {
  Rig rig(config);
  rig.connect();
  rig.add("job", {{"keys", {{"min", "20%"}}}});
  rig.add("step", {{"parent", "job"}, {"keys", {{"min", "10%"}}}});
  rig.add("other", {{"keys", {{"min", "50%"}}}});
  const Json before = rig.ask({{"command", "tenant-list"}});
  EXPECT_EQ(tenant_request(rig, "update", "job", R"({"min": "60%"})")["reason"], "conflict");
  EXPECT_EQ(tenant_request(rig, "update", "job", R"({"min": "5%"})")["reason"], "conflict");
  EXPECT_EQ(tenant_request(rig, "update", "a", R"({"weight": 5})")["reason"], "conflict");
  EXPECT_EQ(tenant_request(rig, "update", "nobody", R"({"weight": 5})")["reason"], "not-found");
  for (const char* spec :
       {R"({"weight": 5})", R"({"members": [1]})", R"({"members": [], "min": "x"})",
        R"({"members": [], "tenants": {}})", R"({"members": [], "sl": 1, "SL": 2})", "[]"}) {
    EXPECT_EQ(tenant_request(rig, "put", "job", spec)["reason"], "bad-request") << spec;
  }
  rig.disk.full = true;
  EXPECT_EQ(tenant_request(rig, "update", "job", R"({"weight": 5})")["reason"], "unavailable");
  EXPECT_EQ(rig.ask({{"command", "tenant-list"}}), before);
}

TEST_F(Service, AConditionIsAboutItsOwnTenant) {
  Rig rig(config);
  rig.connect();
  const Json seen{{"if_revision", rig.add("job")["result"]["revision"]}};
  rig.add("other");
  rig.apply(other_weights);
  rig.restart();
  EXPECT_EQ(tenant_request(rig, "update", "job", R"({"weight": 2})", {{"if_revision", 999}})["reason"],
            "stale");
  EXPECT_EQ(tenant_request(rig, "update", "job", R"({"weight": 2})", seen)["changed"], true);
  EXPECT_EQ(tenant_request(rig, "update", "job", R"({"weight": 3})", seen)["reason"], "stale");
  EXPECT_EQ(tenant_request(rig, "remove", "job", "{}", seen)["reason"], "stale");
  rig.remove("job");
  EXPECT_EQ(tenant_request(rig, "put", "job", R"({"members": []})", seen)["reason"], "stale");
}

// The first change keeps the registry busy while the others queue up. Returns their replies.
std::vector<Json> queued_up(Rig& rig, const std::vector<intent::Change>& changes) {
  rig.daemon.planning_time = 50ms;
  rig.daemon.ask(intent::Remove{"nobody"});
  std::vector<reconcile::Ticket> tickets;
  std::ranges::transform(changes, std::back_inserter(tickets),
                         [&](const auto& change) { return rig.daemon.ask(change); });
  rig.pass(1s);
  std::vector<Json> replies;
  std::ranges::transform(tickets, std::back_inserter(replies), [&](reconcile::Ticket ticket) {
    return Json::parse(api::respond(rig.daemon.replies.at(ticket)));
  });
  return replies;
}

intent::AddedTenant job_with(const std::string& name, const std::string& min = "0") {
  return {name, "", {"l03", "r03"}, {{"min", min}}};
}

TEST_F(Service, ChangesThatQueueUpShareOnePlanAndKeepTheirOwnAnswers) {
  Rig rig(config);
  rig.connect();
  const intent::Revision first = rig.add("old")["result"]["revision"];
  std::set<const Deployment*> plans;
  rig.daemon.before_event = [&](const reconcile::Event& event) {
    if (const auto* receipt = std::get_if<intent::Receipt>(&event); receipt != nullptr && receipt->changed)
      plans.insert(receipt->intent->deployment.get());
  };
  const std::vector<Json> replies =
      queued_up(rig, {job_with("x"), intent::Remove{"gone"}, intent::Remove{"old"}, job_with("y")});
  EXPECT_EQ(plans.size(), 1);
  EXPECT_EQ(replies[1]["error"]["reason"], "not-found");
  EXPECT_EQ(replies[0]["result"]["revision"], first + 1);
  EXPECT_EQ(replies[3]["result"]["revision"], first + 3);
  EXPECT_EQ(
      rig.ask({{"command", "progress"}, {"revision", first + 1}, {"tenant", "x"}})["result"]["confirmed"],
      true);
  const intent::Intent before = rig.intent();
  rig.restart();
  EXPECT_EQ(rig.intent().revision, first + 3);
  EXPECT_TRUE(rig.intent().added == before.added);
  EXPECT_EQ(rig.intent().added.at(1).sl, replies[3]["result"]["sl"].get<Sl>());
}

TEST_F(Service, ChangesThatQueueUpAreRefusedAsTheyWouldBeAlone) {
  Rig rig(config);
  rig.connect();
  const auto accepted = [&](const std::vector<intent::Change>& changes) {
    std::string marks;
    for (const Json& reply : queued_up(rig, changes)) marks += reply.contains("result") ? "y" : "n";
    return marks;
  };
  EXPECT_EQ(accepted({job_with("x", "60%"), job_with("y", "60%"), job_with("z")}), "yny");
  EXPECT_EQ(
      accepted({job_with("w"), intent::Remove{"w"}, intent::Remove{"w"}, intent::AddedTenant{"in", "w"}}),
      "yynn");
  const intent::Intent before = rig.intent();
  rig.disk.full = true;
  EXPECT_EQ(accepted({job_with("v"), intent::Remove{"x"}}), "nn");
  EXPECT_TRUE(rig.intent().added == before.added && rig.intent().revision == before.revision);
}

TEST_F(Service, AScopedClientChangesOnlyWhatIsUnderItsParent) {
  Rig rig(config);
  rig.connect();
  const auto allowed = [&](const char* request) {
    return std::holds_alternative<intent::Change>(
        api::respond(rig.status(), rig.store(), request, {Access::query, "a"}));
  };
  EXPECT_TRUE(allowed(R"({"command": "tenant-add", "name": "x", "parent": "a", "members": []})"));
  EXPECT_TRUE(allowed(R"({"command": "tenant-remove", "tenant": "a/x/y"})"));
  for (const char* request : {R"({"command": "tenant-add", "name": "x", "tenant": "a/x", "members": []})",
                              R"({"command": "tenant-add", "name": "x", "parent": "ab", "members": []})",
                              R"({"command": "tenant-remove", "tenant": "a"})",
                              R"({"command": "tenant-remove", "tenant": "b", "parent": "a"})",
                              R"({"command": "restore", "tenant": "a/x"})", R"({"command": "rollback"})"}) {
    EXPECT_FALSE(allowed(request)) << request;
  }
}

TEST_F(Service, TokensAreReadAsPeopleSaveThemAndNeverQuoted) {
  static const std::string secret = "0123456789abcdef";
  const https::Logger never_quotes = [](Level, std::string_view text) {
    EXPECT_THAT(text, Not(HasSubstr(secret)));
  };
  const auto file = scratch / "tokens";
  const auto save = [&](const std::string& text) {
    ASSERT_TRUE(formats::write_file_atomically(file, text, 0600));
  };

  for (const std::string& line :
       {secret, "ops " + secret + " admin", "ops tenants: " + secret, "ops admin x " + secret,
        "ops admin #" + secret, fmt::format("a read {0}\nb admin {0}", secret)}) {
    save(line);
    EXPECT_THAT(https::Tokens(never_quotes).open(file).error().text(),
                ::testing::AllOf(HasSubstr("tokens:"), Not(HasSubstr(secret))));
  }
  save("\ufeff# ours\r\n\r\n slurm\tTenants:a/b  " + secret + " # until May\r\n");
  https::Tokens tokens(never_quotes);
  ASSERT_TRUE(tokens.open(file));
  EXPECT_EQ(tokens.find(secret).rights.parent, "a/b");
  for (const std::string& wrong : {std::string(), secret.substr(1), secret + "0"})
    EXPECT_EQ(tokens.find(wrong).rights.access, Access::none);
  std::filesystem::remove(file);
  EXPECT_EQ(tokens.find(secret).rights.access, Access::none);
}

}  // namespace
}  // namespace ibshare::service
