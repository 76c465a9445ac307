#include "formats/text.hpp"

#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>

#include "fabric/topology.hpp"

namespace ibshare::formats {
namespace {

constexpr std::array<std::string_view, 4> wide_spaces{"\u00a0", "\u2007", "\u2009", "\u202f"};

bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
char lower_letter(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }
bool same_letter(char a, char b) { return lower_letter(a) == lower_letter(b); }

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      const std::size_t replace = diagonal + (same_letter(letter, b[j]) ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replace, row[j] + 1, diagonal + 1});
    }
  }
  return row.back();
}

// A terminal capture ends lines in CR CR LF, which is still one line.
void unify_line_ends(std::string& text) {
  std::size_t kept = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\r') {
      text[kept++] = text[i];
    } else if (text.compare(i, 2, "\r\n") != 0 && text.compare(i, 3, "\r\r\n") != 0) {
      text[kept++] = '\n';
    }
  }
  text.resize(kept);
}

}  // namespace

Result<std::string> to_text(std::string bytes, const std::string& file) {
  UErrorCode status = U_ZERO_ERROR;
  std::int32_t mark = 0;
  const char* encoding = ucnv_detectUnicodeSignature(bytes.data(), bytes.size(), &mark, &status);
  bytes.erase(0, mark);
  if (mark > 0 && std::string_view(encoding).starts_with("UTF-16")) {
    const icu::LocalUConverterPointer converter(ucnv_open(encoding, &status));
    ucnv_setToUCallBack(converter.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
    const icu::UnicodeString text(bytes.data(), bytes.size(), converter.getAlias(), status);
    if (std::string utf8; U_SUCCESS(status)) return to_text(text.toUTF8String(utf8), file);
  }
  if (U_FAILURE(status) || bytes.find('\0') != std::string::npos)
    return fail({file}, "this is not a text file in UTF-8", "unpack it, or save it as plain UTF-8 text");
  if (bytes.find('\r') != std::string::npos) unify_line_ends(bytes);
  return bytes;
}

Result<std::string> read_text_file(const std::filesystem::path& path, std::size_t max_bytes) {
  auto bytes = read_file(path, max_bytes);
  return bytes ? to_text(std::move(*bytes), path.string()) : bytes;
}

std::size_t leading_space(std::string_view text) {
  if (text.empty() || (text.front() & 0x80) == 0) return 0;
  const auto* space = std::ranges::find_if(wide_spaces, [&](auto each) { return text.starts_with(each); });
  return space == wide_spaces.end() ? 0 : space->size();
}

std::string_view trim(std::string_view text) {
  while (!text.empty() && (is_blank(text.front()) || leading_space(text) > 0))
    text.remove_prefix(std::max<std::size_t>(leading_space(text), 1));
  while (!text.empty()) {
    const auto wide = [&](std::size_t bytes) {
      return text.size() >= bytes && leading_space(text.substr(text.size() - bytes)) == bytes;
    };
    const std::size_t blank = is_blank(text.back()) ? 1 : wide(2) ? 2 : wide(3) ? 3 : 0;
    if (blank == 0) break;
    text.remove_suffix(blank);
  }
  return text;
}

std::string lower(std::string_view text) {
  std::string out(text);
  std::ranges::transform(out, out.begin(), lower_letter);
  return out;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
    if (const auto piece = trim(text.substr(start, end - start)); !piece.empty()) pieces.push_back(piece);
    start = end + 1;
  }
  return pieces;
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 60;
  return "'" + printable(text.substr(0, longest)) + (text.size() > longest ? "...'" : "'");
}

std::optional<std::string_view> closest(std::string_view word, std::span<const std::string_view> candidates) {
  if (word.size() > 256) return std::nullopt;
  std::optional<std::string_view> best;
  std::size_t bound = word.size() <= 3 ? 2 : std::max<std::size_t>(3, word.size() / 3);
  for (const std::string_view candidate : candidates) {
    if (const std::size_t distance = edit_distance(word, candidate); distance < bound) {
      bound = distance;
      best = candidate;
    }
  }
  return best;
}

std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates) {
  std::pair best(SIZE_MAX, candidates.front());
  for (const std::string_view candidate : candidates)
    best = std::min(best, {edit_distance(word.substr(0, 64), candidate.substr(0, 64)), candidate});
  return best.second;
}

std::optional<std::string_view> Lines::next() {
  if (rest_.empty()) return std::nullopt;
  const std::string_view line = rest_.substr(0, rest_.find('\n'));
  rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
  ++where_.line;
  return trim(line);
}

bool Scanner::take(std::string_view literal) {
  if (!std::ranges::equal(rest_.substr(0, literal.size()), literal, same_letter)) return false;
  advance(literal.size());
  return true;
}

std::optional<std::uint64_t> Scanner::number(int base) {
  const bool prefixed = base == 16 && (rest_.starts_with("0x") || rest_.starts_with("0X"));
  std::uint64_t value = 0;
  const auto [end, error] =
      std::from_chars(rest_.data() + (prefixed ? 2 : 0), rest_.data() + rest_.size(), value, base);
  if (error != std::errc{}) return std::nullopt;
  advance(end - rest_.data());
  return value;
}

std::string_view Scanner::word() {
  const std::string_view found = rest_.substr(0, std::ranges::find_if(rest_, is_blank) - rest_.begin());
  advance(found.size());
  return found;
}

bool Scanner::skip_past(std::string_view literal) {
  const auto* found = std::search(rest_.begin(), rest_.end(), literal.begin(), literal.end(), same_letter);
  if (found == rest_.end()) return false;
  advance(found - rest_.begin() + literal.size());
  return true;
}

}  // namespace ibshare::formats
