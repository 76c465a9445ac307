#include "intent/registry.hpp"

#include "tests/fake_devices/held.hpp"
#include "tests/service/rig.hpp"

namespace ibshare::service {
namespace {

TEST_F(Service, TheStoredGenerationWinsAtStartUnlessTheFileHasChanged) {
  {
    Rig rig(config);
    rig.connect();
    rig.apply(other_weights);
  }
  {
    Rig rig(config);
    rig.connect();
    EXPECT_EQ(rig.intent().generation.policy.text, other_weights);
  }
  write_policy(two_tenants + "# edited\n");
  Rig rig(config);
  rig.connect();
  EXPECT_EQ(rig.generation(), 3);
  EXPECT_THAT(rig.intent().generation.policy.text, HasSubstr("edited"));
}

TEST_F(Service, AVirtualFunctionIsAMemberWhereverTheManagersFileHasIt) {
  config.virtual_ports_file = scratch / "virtual.dump";
  write_policy("tenants: {vm: {members: ['0xfa01', r01]}}");
  Rig rig(config);
  rig.connect();
  const auto ports = [&] { return rig.intent().deployment->members.ports[TenantId{1}]; };
  const auto dump = [&](const char* host, const char* end) {
    ASSERT_TRUE(formats::write_file_atomically(
        config.virtual_ports_file, "START_VPORTS\nPortGUID, VPortGUID\n" +
                                       to_string(rig.subnet.fabric[rig.port(host)].guid) + ", 0xfa01\n" +
                                       end));
    rig.pass(6s);
  };
  EXPECT_THAT(rig.findings(), Contains("virtual-ports"));
  for (const char* host : {"l01", "l02"}) {
    dump(host, "END_VPORTS\n");
    EXPECT_THAT(ports(), ::testing::UnorderedElementsAre(rig.port(host), rig.port("r01")));
    EXPECT_THAT(rig.findings(), Not(Contains("virtual-ports")));
    EXPECT_EQ(rig.state(), "in-sync");
  }
  dump("l03", "");
  EXPECT_THAT(ports(), Contains(rig.port("l02"))) << "a file that is being written changes nothing";
}

TEST_F(Service, AnAddedTenantIsWarnedOfMembersThatMatchNothingAndOfANameLikeAnothers) {
  Rig rig(config);
  rig.connect();
  const Json added =
      rig.ask({{"command", "tenant-add"}, {"name", "A"}, {"members", {"l03", "r04x"}}})["result"];
  EXPECT_THAT(added["warnings"].get<std::vector<std::string>>(),
              ::testing::ElementsAre(HasSubstr("the nearest host is 'r04'"),
                                     HasSubstr("A and a differ only in letter case")));
  const Json listed =
      rig.ask({{"command", "members"}, {"members", {"switch:sw-l"}}, {"exclude", {"l0[1-3]"}}},
              Access::query)["result"];
  ASSERT_EQ(listed["ports"].size(), 1);
  EXPECT_EQ(listed["ports"][0]["host"], "l04");
}

TEST_F(Service, ANewPolicyThatOnlyExcludesMoreIsMatchedAgain) {
  Rig rig(config);
  rig.connect();
  rig.apply("tenants: {a: {members: [l01, r01], exclude: r01}}");
  EXPECT_THAT(rig.intent().deployment->members.ports[TenantId{1}], ::testing::ElementsAre(rig.port("l01")));
}

TEST_F(Service, ABadFileAtStartLeavesTheStoredGenerationInForce) {
  Rig(config).connect();
  for (const std::string& text : {std::string("tenants: ["), overbooked}) {
    write_policy(text);
    Rig rig(config);
    rig.connect();
    EXPECT_EQ(rig.generation(), 1);
    EXPECT_EQ(rig.state(), "in-sync");
    EXPECT_THAT(rig.findings(), Contains("policy-refused"));
  }
}

TEST_F(Service, ARefusedFileNeverReplacesAPolicyAppliedAfterIt) {
  Rig rig(config);
  rig.connect();
  rig.add("job", {{"keys", {{"min", "70%"}}}});
  write_policy("tenants: {a: {members: [l01, r01], min: 60%}}");
  rig.daemon.ask(intent::Reload{});
  rig.settle();
  ASSERT_THAT(rig.findings(), Contains("policy-refused"));
  rig.apply(other_weights);
  rig.remove("job");
  rig.restart();
  EXPECT_EQ(rig.intent().generation.policy.text, other_weights) << "though the file would fit by now";
}

TEST_F(Service, AFirstPolicyThatDoesNotFitIsNeverWritten) {
  write_policy(overbooked);
  Rig rig(config);
  rig.connect();
  EXPECT_EQ(rig.state(), "degraded");
  EXPECT_TRUE(rig.syncs.empty());
  EXPECT_EQ(rig.apply(two_tenants)["result"]["generation"], 1);
  EXPECT_EQ(rig.state(), "in-sync");
}

TEST_F(Service, ARefusedPolicyChangesNothing) {
  Rig rig(config);
  rig.connect();
  const auto before = rig.status().deployment;
  EXPECT_EQ(rig.apply(overbooked)["error"]["code"], 1);
  EXPECT_EQ(rig.apply("tenants: {a: {weight: -1}}")["error"]["code"], 2);
  std::filesystem::rename(config.state_dir / "generations", scratch / "away");
  EXPECT_THAT(rig.apply(other_weights)["error"]["file"], HasSubstr("000002.json"));
  EXPECT_EQ(rig.status().deployment, before);
  EXPECT_EQ(rig.generation(), 1);
}

TEST_F(Service, ARollbackGivesAReturningTenantItsOldSlAndMovesNoOther) {
  Rig rig(config);
  rig.connect();
  rig.apply("tenants: {b: {members: l02}, c: {members: l03, sl: 9}}");
  rig.apply("tenants: {b: {members: l02}, c: {members: l03}}");
  const plan::SlAssignment sls = rig.intent().sls();
  rig.apply("tenants: {b: {members: l02}}");
  EXPECT_EQ(rig.ask({{"command", "rollback"}})["result"]["generation"], 5);
  EXPECT_EQ(rig.intent().sls(), sls);
  EXPECT_EQ(sls.at("c"), Sl{9});
}

TEST_F(Service, OnlyTheLatestGenerationsAreKept) {
  config.generations_kept = 2;
  Rig rig(config);
  rig.connect();
  rig.apply(other_weights);
  rig.apply(two_tenants);
  EXPECT_THAT(rig.store().numbers(), ::testing::ElementsAre(2, 3));
}

TEST_F(Service, ListingTheHistoryReadsNoFile) {
  Rig rig(config);
  rig.connect();
  rig.apply(other_weights);
  rig.restart();
  rig.apply(two_tenants);
  rig.disk.reads = 0;
  EXPECT_EQ(rig.request({{"command", "history"}})["result"]["generations"].size(), 3);
  EXPECT_EQ(rig.disk.reads, 0);
}

TEST_F(Service, ARestoreThatACrashCutShortGoesOnAtTheNextStart) {
  Rig rig(config);
  const auto first = testing::held_by(rig.devices);
  rig.connect();
  rig.during_a_sync([&] { rig.daemon.kill(); });
  rig.restore();
  ASSERT_NE(testing::held_by(rig.devices), first);
  rig.tables.clear();
  rig.start();
  EXPECT_EQ(testing::held_by(rig.devices), first);
  EXPECT_TRUE(rig.tables.at(0).ports.empty());
  EXPECT_EQ(rig.state(), "observing");
  rig.syncs.clear();
  rig.pass(1min);
  EXPECT_TRUE(rig.syncs.empty());
}

TEST_F(Service, AStandbysPluginForgetsItsTablesAfterARestore) {
  Rig first(config);
  Rig second(config);
  first.connect();
  second.hear(wire::Manager{.state = wire::ManagerState::standby});
  second.pass(1s);
  EXPECT_TRUE(second.tables.empty());
  first.restore();
  second.pass(1s);
  EXPECT_TRUE(second.tables.at(0).ports.empty());
}

TEST_F(Service, OnlyOneDaemonWritesWithAStateDirectoryAndTheNextFollowsIt) {
  Rig first(config);
  Rig second(config);
  first.connect();
  first.apply("tenants: {z: {members: l04}, a: {members: l01}}");
  first.add("job");
  second.connect();
  EXPECT_THAT(second.findings(), Contains("state-locked"));
  EXPECT_TRUE(second.syncs.empty());

  first.daemon.set_manager(std::nullopt);
  first.settle();
  second.pass(2s);
  EXPECT_EQ(second.state(), "in-sync");
  EXPECT_EQ(second.generation(), 2);
  EXPECT_EQ(second.intent().sls(), first.intent().sls());
}

TEST_F(Service, AddedTenantsAreAdmittedAndOutliveAPolicyChange) {
  Rig rig(config);
  rig.connect();
  const Json added = rig.add("job", {{"keys", {{"min", "70%"}}}});
  EXPECT_EQ(rig.add("job", {{"keys", {{"min", "70%"}}}}), added) << "a repeat is no error";
  EXPECT_EQ(rig.add("job")["error"]["code"], 1);
  EXPECT_EQ(rig.add("hog", {{"keys", {{"min", "70%"}}}})["error"]["code"], 1);
  EXPECT_EQ(rig.add("Default")["error"]["code"], 1);
  EXPECT_EQ(rig.add("a b")["error"]["code"], 2);
  EXPECT_EQ(rig.add("x", {{"keys", {{"weight", "0"}}}})["error"]["code"], 2);
  EXPECT_THAT(rig.add("x", {{"parent", "a"}, {"keys", {{"min", "1%"}}}})["error"]["what"],
              HasSubstr("a itself has 0%"));
  EXPECT_THAT(rig.remove("a")["error"]["what"], HasSubstr("part of the policy"));

  rig.apply(other_weights);
  EXPECT_EQ(rig.ask({{"command", "env"}, {"tenant", "job"}})["result"]["sl"], added["result"]["sl"]);
  rig.add("inner", {{"parent", "b"}});
  EXPECT_THAT(rig.apply("tenants: {a: {members: l01}}")["error"]["remedy"],
              HasSubstr("tenant remove b/inner"));
}

TEST_F(Service, ATenantsNameIsJudgedAsTyped) {
  Rig rig(config);
  rig.connect();
  for (const char* name :
       {"job1 ", " job1", "a ", "job1\t", "job1\n", "job1\u00a0", "\ufeffjob1", "a/job1", "", " "}) {
    EXPECT_EQ(rig.add(name)["error"]["code"], 2) << '"' << name << '"';
  }
  EXPECT_TRUE(rig.add("job1", {{"parent", "a "}}).contains("error"));
  rig.restart();
  EXPECT_THAT(rig.intent().added, IsEmpty());
}

TEST_F(Service, AnAddedTenantExpiresWithThoseInsideIt) {
  Rig rig(config);
  rig.connect();
  rig.add("job", {{"expires_in_s", 60}});
  rig.add("step", {{"parent", "job"}});
  rig.add("job2");
  rig.pass(59s);
  EXPECT_EQ(rig.intent().added.size(), 3);
  rig.pass(2s);
  ASSERT_EQ(rig.intent().added.size(), 1);
  EXPECT_EQ(rig.intent().added[0].name, "job2");
}

TEST_F(Service, ATenantCanBeRemovedWhileTheManagerIsAway) {
  Rig(config).connect();
  {
    Rig rig(config);
    rig.connect();
    rig.add("job");
  }
  EXPECT_TRUE(Rig(config).remove("job").contains("result"));
  EXPECT_TRUE(Rig(config).intent().added.empty());
}

TEST_F(Service, ADamagedGenerationIsKeptAsideAndItsNumberIsNotUsedAgain) {
  {
    Rig rig(config);
    rig.connect();
    rig.apply(other_weights);
  }
  std::filesystem::resize_file(config.state_dir / "generations/000002.json", 50);
  Rig(config).connect();
  Rig rig(config);
  rig.connect();
  EXPECT_EQ(rig.generation(), 1);
  EXPECT_EQ(rig.apply(other_weights)["result"]["generation"], 3);
  EXPECT_TRUE(std::filesystem::exists(config.state_dir / "generations/000002.json.damaged"));
}

TEST_F(Service, AddedTenantsSurviveADamagedFileAndACrashLeavesNoLitter) {
  Rig rig(config);
  rig.connect();
  rig.add("job");
  rig.daemon.kill();
  std::filesystem::resize_file(config.state_dir / "tenants.json", 20);
  const auto litter = config.state_dir / "generations/000002.json.tmp-Ab12Cd";
  ASSERT_TRUE(formats::write_file_atomically(litter, "{"));
  rig.start();
  EXPECT_EQ(rig.intent().added.size(), 1);
  EXPECT_THAT(rig.findings(), Contains("state-damaged"));
  EXPECT_FALSE(std::filesystem::exists(litter));
}

TEST_F(Service, ARefusedWriteIsAFindingUntilTheDiskWorksAgain) {
  Rig rig(config);
  rig.connect();
  rig.disk.full = true;
  EXPECT_EQ(rig.add("job")["error"]["code"], 1);
  rig.pass(1min);
  EXPECT_THAT(rig.findings(), Contains("state-not-saved"));
  rig.disk.full = false;
  rig.pass(10s);
  EXPECT_EQ(rig.state(), "in-sync");
}

TEST_F(Service, StateOfALaterReleaseIsLeftAlone) {
  Rig(config).connect();
  ASSERT_TRUE(
      formats::write_file_atomically(config.state_dir / "generations/000002.json", R"({"format": 2})"));
  intent::Disk disk;
  intent::Registry registry(config, disk);
  EXPECT_THAT(registry.open().error().text(), HasSubstr("later release"));
}

// The fixture was written by release 0.1.0 on the lab. Never change it: add another beside it.
TEST_F(Service, ReadsTheStateOfTheFirstRelease) {
  const auto fixture = testing::source_path("tests/service/state-0.1.0");
  std::filesystem::copy(fixture, config.state_dir, std::filesystem::copy_options::recursive);
  config.policy_file = config.state_dir / "policy.yaml";
  Rig rig(config);
  rig.connect();
  EXPECT_EQ(rig.generation(), 3);
  EXPECT_THAT(rig.findings(), IsEmpty());
  EXPECT_EQ(rig.intent().sls().at("silver"), Sl{2});
  EXPECT_EQ(rig.intent().sls().at("gold/job7"), Sl{4});
  EXPECT_EQ(rig.ask({{"command", "rollback"}, {"generation", 2}})["result"]["generation"], 4);

  std::vector<Error> damage;
  EXPECT_THAT(rig.store().read_originals(damage).size(), ::testing::Gt(10));
  EXPECT_TRUE(damage.empty());
  const auto tables = wire::decode(formats::read_file(fixture / "ibshare-tables", formats::mebibyte).value());
  EXPECT_FALSE(std::get<wire::Tables>(tables.value()).ports.empty());
}

}  // namespace
}  // namespace ibshare::service
