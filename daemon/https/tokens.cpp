#include "https/tokens.hpp"

#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>

#include <algorithm>

#include "policy/reader.hpp"

namespace ibshare::https {
namespace {

constexpr std::size_t guessable_below = 16;

std::optional<api::Rights> rights_of(std::string_view role) {
  const std::string word = formats::lower(role);
  if (word == "read") return api::Access::query;
  if (word == "admin") return api::Access::change;
  if (!word.starts_with("tenants:")) return std::nullopt;
  const std::string parent(role.substr(role.find(':') + 1));
  const auto names = formats::split(parent, "/");
  const auto valid = [](std::string_view name) { return policy::check_name(std::string(name)).has_value(); };
  if (std::ssize(names) != std::ranges::count(parent, '/') + 1 || !std::ranges::all_of(names, valid))
    return std::nullopt;
  return api::Rights(api::Access::query, parent);
}

}  // namespace

Tokens::Digest Tokens::digest_of(std::string_view text) {
  Digest digest{};
  if (gnutls_hash_fast(GNUTLS_DIG_SHA256, text.data(), text.size(), digest.data()) != 0) std::abort();
  return digest;
}

Result<> Tokens::open(const std::filesystem::path& file) {
  file_ = file;
  const std::vector<Error> errors = refresh();
  return errors.empty() ? Result<>() : fail(errors.front());
}

Bearer Tokens::find(std::string_view token) {
  for (const Error& error : refresh()) log_(Level::error, error.text());
  const Digest digest = digest_of(token);
  const Bearer* found = nullptr;
  for (const auto& [known, bearer] : bearers_) {
    if (gnutls_memcmp(known.data(), digest.data(), digest.size()) == 0) found = &bearer;
  }
  return found != nullptr ? *found : Bearer();
}

std::vector<Error> Tokens::refresh() {
  const auto text = formats::read_text_file(file_, formats::mebibyte);
  const Digest digest = digest_of(text ? *text : text.error().text());
  if (std::exchange(file_digest_, digest) == digest) return {};
  bearers_.clear();
  if (!text) return {text.error()};
  std::vector<Error> errors;
  for (formats::Lines lines(*text, file_); const auto line = lines.next();) {
    if (line->empty() || line->starts_with('#')) continue;
    if (const auto added = add(*line, lines.where()); !added) errors.push_back(added.error());
  }
  std::error_code unknown;
  using std::filesystem::perms;
  if ((status(file_, unknown).permissions() & (perms::group_all | perms::others_all)) != perms::none)
    log_(Level::warning, Error{{file_},
                               "others than its owner have access to the tokens",
                               "give it to ibshared's user, with mode 600"}
                             .text());
  return errors;
}

Result<> Tokens::add(std::string_view line, const Location& where) {
  auto words = formats::split(line, " \t");
  words.erase(std::ranges::find(words, '#', [](std::string_view word) { return word.front(); }), words.end());
  if (words.size() != 3) return fail(where, "this line does not have three words", "write NAME ROLE TOKEN");
  const std::string name(words[0]);
  if (!policy::check_name(name))
    return fail(where, "the first word cannot be a name",
                "use up to 64 ASCII letters, digits, '_', '.' and '-'");
  const auto rights = rights_of(words[1]);
  if (!rights) return fail(where, "the second word is no role", "write read, admin or tenants:PARENT");
  const Digest digest = digest_of(words[2]);
  if (std::ranges::count(bearers_, digest, &std::pair<Digest, Bearer>::first) > 0)
    return fail(where, "an earlier line has the same token", "give each its own");
  if (words[2].size() < guessable_below)
    log_(Level::warning,
         Error{where, "this token is short enough to guess", "make one with 'openssl rand -hex 32'"}.text());
  bearers_.emplace_back(digest, Bearer{name, *rights});
  return {};
}

}  // namespace ibshare::https
