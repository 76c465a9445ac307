#include "opensm-plugin/connection.hpp"

#include <gmock/gmock.h>
#include <sys/socket.h>
#include <unistd.h>

namespace ibshare::plugin {
namespace {

TEST(Connection, YieldsAFrameOnlyWhenItIsWholeAndWithinTheLimit) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
  Connection sender{wire::UniqueFd(ends[0])};
  Connection receiver{wire::UniqueFd(ends[1])};
  const auto deliver = [&](const std::string& bytes) {
    sender.queue(bytes);
    return sender.flush() && receiver.receive();
  };
  const std::string frame = wire::encode(wire::Tables{});
  ASSERT_TRUE(deliver(frame.substr(0, 20)));
  EXPECT_FALSE(receiver.take_message(frame.size()).value());
  EXPECT_THAT(receiver.take_message(frame.size() - 1).error().what, ::testing::HasSubstr("over the limit"));
  ASSERT_TRUE(deliver(frame.substr(20) + frame));
  EXPECT_TRUE(receiver.take_message(frame.size()).value());
  EXPECT_TRUE(receiver.take_message(frame.size()).value());
  EXPECT_FALSE(receiver.take_message(frame.size()).value());
  EXPECT_EQ(wire::peer_of(receiver.fd())->uid, geteuid());
}

}  // namespace
}  // namespace ibshare::plugin
