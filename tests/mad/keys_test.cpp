#include "mad/keys.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

namespace ibshare::mad {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

struct KeysTest : ::testing::Test {
  std::filesystem::path folder = ::testing::TempDir() + "ibshare-keys-" + std::to_string(getpid());

  void SetUp() override { std::filesystem::create_directories(folder); }
  void TearDown() override { std::filesystem::remove_all(folder); }
  std::filesystem::path file(const std::string& name, const std::string& text) {
    std::ofstream(folder / name) << text;
    return folder / name;
  }
};

TEST_F(KeysTest, ReadsSingleKeysAndOpenSmsCache) {
  const auto keys =
      read_keys({file("m", "# the subnet's key\n0xfedcba9876543210\n"),
                 file("g", "0x0002c90300000001 0x00000000000000aa\n\n0x0002c90300000002 0xbb\n\n"),
                 file("c", "42"), file("gc", "0x0002c90300000002 0xcc\n")});
  ASSERT_TRUE(keys) << keys.error().text();
  EXPECT_EQ(keys->m_key_of(Guid{0x0002c90300000002}), Key{0xbb});
  EXPECT_EQ(keys->m_key_of(Guid{7}), Key{0xfedcba9876543210});
  EXPECT_EQ(keys->cc_key_of(Guid{7}), Key{42});
  EXPECT_EQ(keys->cc_key_of(Guid{0x0002c90300000002}), Key{0xcc});
}

TEST_F(KeysTest, ErrorsNameTheLineButNeverTheKey) {
  for (const char* text :
       {"\n0x5ec2e7x\n", "1\n0x5ec2e7\n", "\n0x5ec2e7 0x5ec2e7\n", "\n0x5ec2e700000000000\n", "\n0755\n"}) {
    const auto keys = read_keys({.m_key = file("m", text)});
    ASSERT_FALSE(keys) << text;
    EXPECT_EQ(keys.error().where.line, 2);
    EXPECT_THAT(keys.error().text(), Not(HasSubstr("5ec2e7")));
  }
}

TEST_F(KeysTest, AByteOrderMarkIsNamed) {
  EXPECT_THAT(read_keys({.m_key = file("m", "\ufeff0x1\n")}).error().text(),
              HasSubstr(":1: a byte-order mark"));
}

TEST_F(KeysTest, AMissingOrEmptyFileIsAnError) {
  EXPECT_THAT(read_keys({.guid2mkey = folder / "absent"}).error().text(), HasSubstr("No such file"));
  EXPECT_THAT(read_keys({.cc_key = folder}).error().text(), HasSubstr("cannot read"));
  EXPECT_THAT(read_keys({.cc_key = file("c", "")}).error().text(), HasSubstr("no key"));
}

}  // namespace
}  // namespace ibshare::mad
