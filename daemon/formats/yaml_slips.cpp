#include "formats/yaml_slips.hpp"

#include <fmt/core.h>
#include <unicode/utf16.h>

#include <algorithm>

#include "fabric/topology.hpp"
#include "formats/yaml.hpp"

namespace ibshare::formats {
namespace {

constexpr auto nowhere = std::string_view::npos;

// Follows quotes, comments and brackets, and counts values from below. yaml-cpp holds all of a bracketed list
// in memory before it reports the first item.
class YamlScreen {
 public:
  YamlScreen(std::string_view text, const std::string& file) : text_(text), file_(file) {}

  Result<> run() {
    for (; at_ < text_.size(); ++at_) {
      IBSHARE_CHECK(step(text_[at_]));
      if (open_ > 16 * max_yaml_depth) return fail(too_deep(place(at_)));
      if (values_ > max_yaml_values) {
        return fail(place(at_), fmt::format("the document passes the limit of {} values", max_yaml_values),
                    "use host lists");
      }
    }
    return {};
  }

 private:
  [[nodiscard]] Location place(std::size_t at) const {
    return {file_, 1 + static_cast<int>(std::ranges::count(text_.substr(0, at), '\n'))};
  }
  // The text's ends count as blanks.
  [[nodiscard]] bool blank_at(std::size_t at) const {
    return at >= text_.size() || text_[at] == ' ' || text_[at] == '\t' || text_[at] == '\n';
  }
  void stop_before(std::size_t end) { at_ = std::min(end, text_.size()) - 1; }

  Result<> step(char c) {
    if (c == '\n' && open_ == 0) in_plain_ = false;
    if (blank_at(at_)) return {};
    if (c == '#' && blank_at(at_ - 1)) {
      stop_before(text_.find('\n', at_));
    } else if (open_ > 0 && (c == ',' || c == ']' || c == '}')) {
      open_ -= c == ',' ? 0 : 1;
      values_ += c == ',' && !std::exchange(counted_, false) ? 1 : 0;
      in_plain_ = false;
    } else if (c == ':' && (blank_at(at_ + 1) || (open_ > 0 && !in_plain_))) {
      in_plain_ = false;
    } else if ((c == '[' || c == '{') && (!in_plain_ || open_ > 0)) {
      ++open_;
      count();
      in_plain_ = false;
    } else if (!in_plain_) {
      return start_value(c);
    }
    return {};
  }

  void count() {
    ++values_;
    counted_ = true;
  }

  Result<> start_value(char c) {
    if ((c == '-' || c == '?') && blank_at(at_ + 1)) return {};
    if (c == '&' || c == '!' || (text_.substr(at_, 3) == "---" && blank_at(at_ + 3))) {
      stop_before(text_.find_first_of(" \t\n,]}", at_));
      return {};
    }
    count();
    if (c == '"' || c == '\'') return skip_quoted(c);
    in_plain_ = (c != '|' && c != '>') || open_ > 0;
    if (!in_plain_) skip_block();
    return {};
  }

  // A quote that is left open seems to end at the next one, which then has more text right after it.
  Result<> skip_quoted(char mark) {
    const std::size_t start = at_;
    for (++at_; at_ < text_.size(); ++at_) {
      const bool escape = mark == '"' ? text_[at_] == '\\' : text_.substr(at_, 2) == "''";
      if (!escape && text_[at_] == mark) break;
      at_ += escape ? 1 : 0;
    }
    const std::size_t next = at_ < text_.size() ? text_.find_first_not_of(" \t", at_ + 1) : nowhere;
    if (at_ < text_.size() && (next == nowhere || std::string_view(",]}:#\n").find(text_[next]) != nowhere))
      return {};
    const bool one_line = text_.find('\n', start) > at_ && at_ < text_.size();
    return fail(place(start),
                fmt::format("the quote before {} is {}",
                            quote(text_.substr(start + 1, text_.find('\n', start) - start - 1)),
                            one_line ? "left open, or no comma follows its end" : "left open"),
                "close it, and separate a list's items with commas");
  }

  // The lines below that are indented further.
  void skip_block() {
    const auto indent = [&](std::size_t start) { return text_.find_first_not_of(' ', start) - start; };
    const std::size_t own = indent(text_.rfind('\n', at_) + 1);
    std::size_t end = text_.find('\n', at_);
    while (end != nowhere && (indent(end + 1) > own || blank_at(end + 1 + indent(end + 1))))
      end = text_.find('\n', end + 1);
    stop_before(end);
  }

  std::string_view text_;
  const std::string& file_;
  std::size_t at_ = 0;
  std::size_t open_ = 0;  // brackets
  std::size_t values_ = 0;
  bool in_plain_ = false;  // within a value that has no quotes
  bool counted_ = false;   // there has been a value since the last comma
};

// "weight:4" or "weight = 4"
bool lacks_colon_and_space(std::string_view line) {
  const std::size_t end = line.find_first_of(":=");
  if (end == nowhere || end == 0 || trim(line.substr(0, end)).find_first_of(" \"'[{#") != nowhere)
    return false;
  return line[end] == '=' || (end + 1 < line.size() && line[end + 1] != ' ' && line[end + 1] != '\t');
}

}  // namespace

Error too_deep(Location where) {
  return {std::move(where), fmt::format("nested deeper than the limit of {} levels", max_yaml_depth),
          "flatten it"};
}

Result<> screen_yaml(std::string_view text, const std::string& file) { return YamlScreen(text, file).run(); }

std::string with_whole_escapes(std::string_view text) {
  const auto half = [&](std::size_t at) {
    const std::string_view escape = text.substr(std::min(at, text.size()), 6);
    return escape.starts_with("\\u") ? Scanner(escape.substr(2)).number(16).value_or(0) : 0;
  };
  std::string out;
  for (std::size_t at = 0; (at = text.find("\\u")) != nowhere;) {
    const bool pair = U16_IS_LEAD(half(at)) && U16_IS_TRAIL(half(at + 6));
    out += text.substr(0, at);
    out += pair ? fmt::format("\\U{:08x}", U16_GET_SUPPLEMENTARY(half(at), half(at + 6))) : "\\u";
    text.remove_prefix(at + (pair ? 12 : 2));
  }
  return out += text;
}

Error explain_yaml_error(std::string_view text, Location where, std::string_view message) {
  // YAML takes a key without its colon and space for text that goes on in the next line.
  std::pair<std::string_view, Location> before;
  std::string_view line;
  bool tab = false;
  for (Lines lines(text, where.file); lines.where().line < where.line;) {
    if (!line.empty() && !line.starts_with('#')) before = {line, lines.where()};
    const auto next = lines.next();
    if (!next) break;
    line = *next;
    const std::string_view lead = text.substr(0, line.data() - text.data());
    tab = lines.where().line == where.line && lead.find('\t', lead.rfind('\n') + 1) != nowhere;
  }
  for (const auto& [suspect, place] : {before, std::pair(line, where)}) {
    if (suspect.starts_with("//"))
      return {place, "not valid YAML: " + quote(suspect), "start a comment with #"};
    if (!tab && lacks_colon_and_space(suspect))
      return {place, "not valid YAML: " + quote(suspect), "write a colon and a space after the key"};
  }
  if (line.starts_with('`') || line.starts_with('@')) {
    return {std::move(where),
            fmt::format("not valid YAML: no line may start with '{}', as in {}", line.front(), quote(line)),
            "remove the line if it is a code fence, or put the text in quotes"};
  }
  return {
      std::move(where), "not valid YAML: " + printable(message.substr(0, 100)),
      tab ? "indent with spaces, not tabs"
      : line.find_first_of("[*") != nowhere
          ? "close every bracket and quote, and put names that hold [ or * in quotes, like [\"gpu[01-16]\"]"
          : "check the indentation, colons, brackets and quotes in " + quote(line) + " and the line before"};
}

}  // namespace ibshare::formats
