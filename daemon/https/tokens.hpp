#pragma once

#include <array>

#include "api/requests.hpp"
#include "base/log.hpp"

namespace ibshare::https {

// Must be safe on any thread.
using Logger = void (*)(Level, std::string_view);

struct Bearer {
  std::string name;
  api::Rights rights;
};

// The API's tokens file, of lines "NAME ROLE TOKEN". No error quotes it: any word may be a misplaced token.
class Tokens {
 public:
  explicit Tokens(Logger log) : log_(log) {}

  // Fails on a file that cannot be read, or has a malformed line.
  Result<> open(const std::filesystem::path& file);
  // By the file as it is now, and in a time that says nothing of the tokens. A line that has become malformed
  // is logged and admits nobody, so that no slip keeps a revoked token alive.
  Bearer find(std::string_view token);

 private:
  using Digest = std::array<unsigned char, 32>;

  // What is wrong with the file, if that is news.
  std::vector<Error> refresh();
  Result<> add(std::string_view line, const Location& where);
  static Digest digest_of(std::string_view text);

  Logger log_;
  std::filesystem::path file_;
  std::optional<Digest> file_digest_;
  std::vector<std::pair<Digest, Bearer>> bearers_;
};

}  // namespace ibshare::https
