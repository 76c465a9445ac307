#include <gtest/gtest.h>

#include <random>

#include "formats/file.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/fabrics.hpp"

namespace ibshare::fuzz {
namespace {

std::string mutated(std::string bytes, std::mt19937& random) {
  for (int edits = 1 + static_cast<int>(random() % 3); edits > 0 && !bytes.empty(); --edits) {
    const std::size_t at = random() % bytes.size();
    switch (random() % 4) {
      case 0:
        bytes[at] = static_cast<char>(random());
        break;
      case 1:
        bytes.erase(at, 1 + random() % 20);
        break;
      case 2:
        bytes.insert(at, bytes.substr(random() % bytes.size(), 1 + random() % 20));
        break;
      default:
        bytes.resize(at);
    }
  }
  return bytes;
}

// A seed whose name starts with "bad" must be refused, and any other accepted.
TEST(FuzzSeeds, ReplayWithSeededMutations) {
  for (const Target& target : targets()) {
    int seeds = 0;
    for (const auto& entry :
         std::filesystem::directory_iterator(testing::source_path("tests/fuzz/seeds") / target.name)) {
      ++seeds;
      const std::string bytes = formats::read_file(entry.path(), formats::mebibyte).value();
      EXPECT_EQ(target.run(bytes), !entry.path().filename().string().starts_with("bad")) << entry.path();
      std::mt19937 random(1);
      for (int round = 0; round < 150; ++round) target.run(mutated(bytes, random));
    }
    EXPECT_GT(seeds, 0) << target.name;
  }
}

}  // namespace
}  // namespace ibshare::fuzz
