#include "formats/values.hpp"

#include <unistd.h>

#include "formats/host_list.hpp"
#include "formats/yaml.hpp"
#include "tests/formats/seeds.hpp"

namespace ibshare::formats {
namespace {

TEST(Values, ReadsRatesHoweverTheyAreSpelt) {
  for (const char* text : {"20 Gb/s", "20Gbps", "20 Gbit/s", "20gbps", "20.0 gb/s", "20000 Mb/s", "0.02Tbps",
                           "+2e1 Gbit", "20\u00a0Gb/s", "20 GBIT/S"}) {
    EXPECT_EQ(parse_rate(text).value_or(0), 20) << text;
  }
}

TEST(Values, NamesTheCauseOfAnAmbiguousOne) {
  EXPECT_THAT(refusal(parse_rate("20 GB/s")),
              HasSubstr("write 160 Gb/s if you mean bytes, or 20 Gb/s if you mean bits"));
  EXPECT_THAT(refusal(parse_rate("20")), HasSubstr("no unit"));
  EXPECT_THAT(refusal(parse_rate("20 Gib/s")), HasSubstr("known unit"));
  EXPECT_THAT(refusal(parse_rate("1,500 Mb/s")), HasSubstr("decimals or thousands"));
  EXPECT_THAT(refusal(parse_rate("-1 Gb/s")), HasSubstr("negative"));
  EXPECT_THAT(refusal(parse_duration("5")), HasSubstr("no unit"));
  EXPECT_THAT(refusal(parse_percentage("101%")), HasSubstr("more than the whole"));
  for (const char* text : {"nan", "inf", "1e999", "", "4x"}) EXPECT_FALSE(parse_number(text)) << text;
}

TEST(Values, ReadsNumbersTimesAndGuids) {
  EXPECT_EQ(parse_integer("010", 0, 15).value(), 10);
  EXPECT_EQ(parse_c_number("010").value(), 8);
  EXPECT_EQ(parse_percentage("30 %").value(), 0.3);
  EXPECT_EQ(parse_duration("1.5 \u00b5s").value(), Duration(1500));
  for (const char* text : {"0x0002c90300080e85", "0X2C90300080E85", "0002:c903:0008:0e85",
                           "00:02:c9:03:00:08:0e:85", "0002c90300080e85"}) {
    EXPECT_EQ(parse_guid(text).value_or(Guid{}), Guid{0x0002c90300080e85}) << text;
  }
  EXPECT_FALSE(parse_guid("00:02:c9:08:0e:85"));
  EXPECT_FALSE(parse_guid("0x10002c90300080e85"));
}

TEST(HostList, ExpandsInTheOrderWritten) {
  EXPECT_THAT(expand_host_list("g[09-10,3], x,r[1-2]n[9-10]").value(),
              ElementsAre("g09", "g10", "g3", "x", "r1n9", "r1n10", "r2n9", "r2n10"));
  for (const char* text : {"g[1-", "g]", "g[]", "g[3-1]", "g[a-b]", "g[[1]]", ","}) {
    EXPECT_FALSE(expand_host_list(text)) << text;
  }
}

TEST(HostList, RefusesAHugeOneWithoutExpandingIt) {
  EXPECT_THAT(refusal(expand_host_list("a[0-99999]b[0-99999]c[0-99999]d[0-99999]")),
              HasSubstr("limit of 1000000 names"));
  EXPECT_EQ(count_host_list("n[1-1000000]").value(), max_host_list_names);
}

TEST(Yaml, RefusesDuplicateAndUnknownKeysWithTheirLine) {
  EXPECT_EQ(refusal(parse_yaml("a: 1\nb: 2\nA: 3\n", "f")),
            "f:3: duplicate key 'A', first on line 1; remove or rename one of them");
  EXPECT_EQ(refusal(parse_yaml("\nwieght: 1", "f")->allow_keys({"members", "weight"})),
            "f:2: unknown key 'wieght'; did you mean 'weight'?");
  EXPECT_THAT(refusal(parse_yaml("a-b: 1\na_b: 2", "f")->allow_keys({"a_b"})),
              HasSubstr("f:2: duplicate key"));
  EXPECT_THAT(refusal(parse_yaml("a: 1\n---\nb: 2\n", "f")), HasSubstr("f:3: a second YAML document"));
  EXPECT_THAT(refusal(parse_yaml("a: [gpu[1-2]]", "f")), HasSubstr("in quotes"));
}

TEST(Yaml, HoldsItsLimits) {
  EXPECT_THAT(refusal(parse_yaml(seed("policy/bad-aliases.yaml"), "f")),
              HasSubstr("limit of 1000000 values"));
  EXPECT_THAT(refusal(parse_yaml(std::string(100, '[') + std::string(100, ']'), "f")),
              HasSubstr("limit of 64 levels"));
  EXPECT_THAT(refusal(parse_yaml(std::string(4 * mebibyte, '['), "f")), HasSubstr("limit of 64 levels"));
  EXPECT_THAT(refusal(parse_yaml("a: &a [*a]", "f")), HasSubstr("inside its own anchor"));
}

TEST(Files, TurnsAnyOrdinarySaveIntoTheSameText) {
  using namespace std::string_literals;
  // The last is a file with a mark that iconv has turned into UTF-16, which adds a second.
  for (const std::string& bytes :
       {"\xef\xbb\xbfx\r\ny\r\n"s, "x\ry\r"s, "x\r\r\ny\n"s, "\xff\xfex\0\r\0\n\0y\0\n\0"s,
        "\xfe\xff\0x\0\r\0y\0\r\0\r\0\n"s, "\xff\xfe\xff\xfex\0\n\0y\0\n\0"s}) {
    EXPECT_EQ(to_text(bytes, "f").value_or(""), "x\ny\n");
  }
  EXPECT_THAT(refusal(to_text("\x1f\x8b\x08\0"s, "f")), HasSubstr("not a text file"));
  EXPECT_THAT(refusal(read_file("/dev/zero", mebibyte)), HasSubstr("limit of 1 MiB"));
  EXPECT_THAT(refusal(read_file("/", mebibyte)), HasSubstr("Is a directory"));
}

TEST(Files, KeepsLettersOutsideAscii) {
  using namespace std::string_literals;
  EXPECT_EQ(to_text("\xff\xfe\xe9\0\x3d\xd8\0\xde"s, "f").value_or(""), "\u00e9\U0001f600");
  for (const std::string& mark : {""s, "\xef\xbb\xbf"s}) {
    EXPECT_EQ(to_text(mark + "# caf\xe9 \x9b\xff\r\n", "f").value_or(""), "# caf\xe9 \x9b\xff\n");
    EXPECT_EQ(parse_yaml(mark + "# caf\xe9\na: 1", "f").value().find("a")->text().value(), "1");
    EXPECT_EQ(to_text(mark, "f").value_or("refused"), "");
  }
  EXPECT_THAT(refusal(to_text("x\0y\0"s, "f")), HasSubstr("not a text file")) << "UTF-16 needs its mark";
  EXPECT_THAT(refusal(to_text("\xff\xfex\0y"s, "f")), HasSubstr("not a text file")) << "cut short";
}

TEST(Yaml, ShowsTheLineThatIsNotYaml) {
  EXPECT_THAT(refusal(parse_yaml("```yaml\na: 1\n```\n", "f")), HasSubstr("in '```yaml'"));
}

TEST(Files, ReplacesAFileThroughItsLinkAndKeepsItsMode) {
  namespace fs = std::filesystem;
  const fs::path folder = fs::temp_directory_path() / ("ibshare-files-" + std::to_string(getpid()));
  fs::create_directory(folder);
  ASSERT_TRUE(write_file_atomically(folder / "real", "old", 0600));
  fs::create_symlink("real", folder / "link");
  fs::create_hard_link(folder / "real", folder / "held");
  ASSERT_TRUE(write_file_atomically(folder / "link", "new"));
  EXPECT_EQ(read_file(folder / "real", 9).value(), "new");
  EXPECT_EQ(read_file(folder / "held", 9).value(), "old");
  EXPECT_EQ(fs::status(folder / "real").permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_THAT(refusal(write_file_atomically(folder / "absent/file", "x")), HasSubstr("No such file"));
  EXPECT_EQ(fs::remove_all(folder), 4);
}

}  // namespace
}  // namespace ibshare::formats
