#include "mad/keys.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <fstream>
#include <optional>
#include <sstream>
#include <system_error>
#include <vector>

namespace ibshare::mad {
namespace {

struct NumberLine {
  int line = 0;
  std::vector<std::uint64_t> numbers;
};

std::optional<std::uint64_t> parse_key_number(std::string_view word) {
  const bool hex = word.starts_with("0x") || word.starts_with("0X");
  if (hex) word.remove_prefix(2);
  // OpenSM would read a leading zero as octal; refusing it is safer than sending another key than it does.
  if (!hex && word.size() > 1 && word.front() == '0') return std::nullopt;
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value, hex ? 16 : 10);
  return error == std::errc() && end == word.data() + word.size() ? std::optional(value) : std::nullopt;
}

Result<std::vector<NumberLine>> read_number_lines(const std::filesystem::path& path, std::size_t per_line,
                                                  const std::string& remedy) {
  std::ifstream file(path);
  std::vector<NumberLine> lines;
  std::string text;
  for (int line = 1; std::getline(file, text); ++line) {
    std::istringstream words(text.substr(0, text.find('#')));
    NumberLine parsed{line};
    for (std::string word; words >> word;) {
      if (std::ranges::any_of(word, [](unsigned char byte) { return byte > 0x7f; }))
        return fail({path, line}, "a byte-order mark or another character that is not ASCII",
                    "save the file as plain ASCII");
      const auto number = parse_key_number(word);
      if (!number) return fail({path, line}, "not a 64-bit number", remedy);
      parsed.numbers.push_back(*number);
    }
    if (parsed.numbers.empty()) continue;
    if (parsed.numbers.size() != per_line) return fail({path, line}, "wrong count of numbers", remedy);
    lines.push_back(std::move(parsed));
  }
  if (!file.eof()) {
    return refuse({{path},
                   "cannot read the key file: " + std::generic_category().message(errno),
                   "check the path, and that the service's user may read it"});
  }
  return lines;
}

Result<Key> read_single_key(const std::filesystem::path& path) {
  if (path.empty()) return Key{};
  const std::string remedy = "write the key alone, as 0x and up to 16 hexadecimal digits";
  const auto lines = read_number_lines(path, 1, remedy);
  if (!lines) return fail(lines.error());
  if (lines->empty()) return fail({path}, "no key in the file", remedy);
  if (lines->size() > 1) return fail({path, (*lines)[1].line}, "a second key", remedy);
  return Key{lines->front().numbers.front()};
}

Result<std::unordered_map<Guid, Key>> read_port_keys(const std::filesystem::path& path) {
  std::unordered_map<Guid, Key> keys;
  if (path.empty()) return keys;
  const auto lines = read_number_lines(path, 2, "each line must hold a port GUID and its key");
  // The subnet manager may be in the middle of writing it.
  if (!lines) return refuse(lines.error());
  for (const NumberLine& line : *lines) keys[Guid{line.numbers[0]}] = Key{line.numbers[1]};
  return keys;
}

}  // namespace

Key Keys::cc_key_of(Guid port) const {
  const auto found = cc_key_by_port.find(port);
  return found == cc_key_by_port.end() ? cc_key : found->second;
}

Key Keys::m_key_of(Guid port) const {
  const auto found = m_key_by_port.find(port);
  return found == m_key_by_port.end() ? m_key : found->second;
}

Result<Keys> read_keys(const KeyFiles& files) {
  const auto m_key = read_single_key(files.m_key);
  if (!m_key) return fail(m_key.error());
  const auto cc_key = read_single_key(files.cc_key);
  if (!cc_key) return fail(cc_key.error());
  IBSHARE_TRY(m_keys, read_port_keys(files.guid2mkey));
  IBSHARE_TRY(cc_keys, read_port_keys(files.guid2cckey));
  const bool differ =
      std::ranges::any_of(m_keys, [&](const auto& each) { return each.second != m_keys.begin()->second; });
  return Keys{*m_key, std::move(m_keys), *cc_key, std::move(cc_keys),
              differ ? std::filesystem::absolute(files.guid2mkey).parent_path() : ""};
}

}  // namespace ibshare::mad
