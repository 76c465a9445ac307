#include "cli/output.hpp"

#include <gtest/gtest.h>

#include <cstdlib>

namespace ibshare::cli {
namespace {

class Tables : public ::testing::Test {
 protected:
  Tables() { setenv("NO_COLOR", "1", 1); }
};

TEST_F(Tables, AlignByCharactersAndEndNoLineInBlanks) {
  Table table({"NAME", ">SL", "", "NOTE"});
  table.add({"caf\u00e9 1", "7", "", "busy"});
  table.add({"b", "100", "", ""});
  table.add({"\u5316\u5b66", "2"});
  EXPECT_EQ(table.text(),
            "NAME     SL    NOTE\n"
            "caf\u00e9 1    7    busy\n"
            "b       100\n"
            "\u5316\u5b66      2\n");
}

TEST_F(Tables, LeaveOutAHiddenColumn) {
  Table table({"A", "B", "C"});
  table.hide(2);
  table.add({"one", "two", "three"});
  EXPECT_EQ(table.text(), "A    B\none  two\n");
}

TEST_F(Tables, NeverPassAControlCodeOrAStrayByteToTheTerminal) {
  Table table({"NAME", "N"});
  table.add({"\x1b[2J\n\x9b", "1"});
  EXPECT_EQ(table.text(), "NAME    N\n?[2J??  1\n");
}

TEST(Documents, KeepTheirLinesAndTabsAndNoOtherControlCode) {
  ::testing::internal::CaptureStdout();
  print_document("# \x1b[2J \x9b\n\ttenants: {}\n");
  EXPECT_EQ(::testing::internal::GetCapturedStdout(), "# ?[2J ?\n\ttenants: {}\n");
}

}  // namespace
}  // namespace ibshare::cli
