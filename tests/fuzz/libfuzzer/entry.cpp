// libFuzzer's way in. scripts/fuzz builds it, and names the parser in IBSHARE_FUZZ_TARGET.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "tests/fuzz/targets.hpp"

namespace {

const ibshare::fuzz::Target& chosen_target() {
  const char* name = std::getenv("IBSHARE_FUZZ_TARGET");
  const auto all = ibshare::fuzz::targets();
  const auto found = std::ranges::find(all, name == nullptr ? "" : name, &ibshare::fuzz::Target::name);
  if (found != all.end()) return *found;
  std::fputs("set IBSHARE_FUZZ_TARGET to the name of a folder in tests/fuzz/seeds\n", stderr);
  std::_Exit(2);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const ibshare::fuzz::Target& target = chosen_target();
  target.run({reinterpret_cast<const char*>(data), size});
  return 0;
}
