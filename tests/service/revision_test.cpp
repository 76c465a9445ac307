// What `--wait` is told of its own change.
#include "tests/service/rig.hpp"

namespace ibshare::service {
namespace {

Json progress_of(Rig& rig, const Json& reply) {
  Json request{{"command", "progress"}, {"revision", reply["result"]["revision"]}};
  if (reply["result"].contains("tenant")) request["tenant"] = reply["result"]["tenant"];
  return rig.request(request)["result"];
}

TEST_F(Service, EveryChangeHasAHigherRevisionAlsoAfterARestart) {
  Rig rig(config);
  rig.connect();
  intent::Revision last = rig.intent().revision;
  const auto grows = [&](const Json& reply) {
    const intent::Revision revision = reply["result"]["revision"];
    EXPECT_GT(revision, std::exchange(last, revision)) << reply;
    EXPECT_TRUE(progress_of(rig, reply)["confirmed"]);
    rig.restart();
  };
  grows(rig.apply(other_weights));
  grows(rig.add("job"));
  grows(rig.remove("job"));
  grows(rig.ask({{"command", "rollback"}}));
  grows(rig.restore());
}

TEST_F(Service, AChangeThatIsOvertakenIsNeverConfirmed) {
  for (const Json& next : {Json{{"command", "rollback"}}, Json{{"command", "restore"}},
                           Json{{"command", "apply"}, {"file", "x"}, {"text", two_tenants}}}) {
    std::filesystem::remove_all(config.state_dir);
    Rig rig(config);
    rig.connect();
    rig.node("sw-l").dead = true;
    const Json first = rig.apply(other_weights);
    const Json second = rig.ask(next);
    rig.node("sw-l").dead = false;
    rig.pass(1min);
    EXPECT_TRUE(progress_of(rig, second)["confirmed"]);
    EXPECT_FALSE(progress_of(rig, first)["confirmed"]);
    EXPECT_EQ(progress_of(rig, first)["superseded_by"], second["result"]["revision"]);
  }
}

TEST_F(Service, AConfirmedChangeStaysSoWhateverFollows) {
  Rig rig(config);
  rig.connect();
  const Json policy = rig.apply(other_weights);
  const Json job = rig.add("job");
  rig.node("sw-l").dead = true;
  const Json other = rig.add("other");
  rig.apply(two_tenants);
  EXPECT_TRUE(progress_of(rig, policy)["confirmed"]);
  EXPECT_TRUE(progress_of(rig, job)["confirmed"]);
  EXPECT_FALSE(progress_of(rig, other)["confirmed"]);
  EXPECT_TRUE(progress_of(rig, other)["superseded_by"].is_null()) << "it outlives a new policy";
  const Json removal = rig.remove("other");
  EXPECT_EQ(progress_of(rig, other)["superseded_by"], removal["result"]["revision"]);
}

}  // namespace
}  // namespace ibshare::service
