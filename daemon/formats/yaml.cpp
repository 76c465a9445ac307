#include "formats/yaml.hpp"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <sstream>
#include <unordered_map>

#include "fabric/topology.hpp"

namespace ibshare::formats {

struct YamlNode::Value {
  Kind kind = Kind::null;
  std::shared_ptr<const std::string> file;
  std::string text;
  std::vector<YamlNode> children;
  // With aliases expanded:
  std::size_t values = 1;
  std::size_t bytes = 0;
  std::size_t depth = 1;
};

namespace {

std::string canonical_key(std::string_view key) {
  std::string out = lower(key);
  std::ranges::replace(out, '-', '_');
  return out;
}

Error too_deep(Location where) {
  return {std::move(where), fmt::format("nested deeper than the limit of {} levels", max_yaml_depth),
          "flatten it"};
}

std::string suggestion(std::string_view word, std::initializer_list<std::string_view> known) {
  const auto near = closest(word, std::span(known.begin(), known.size()));
  return near ? fmt::format("did you mean '{}'?", *near)
              : fmt::format("use one of: {}", fmt::join(known, ", "));
}

// yaml-cpp reads a whole run of open brackets into memory before it reports the first.
Result<> check_brackets(std::string_view text, const std::string& file) {
  std::size_t open = 0;
  for (Lines lines(text, file); const auto line = lines.next();) {
    for (const char c : *line) {
      if ((c == ']' || c == '}') && open > 0) --open;
      if ((c == '[' || c == '{') && ++open > 16 * max_yaml_depth) return fail(too_deep(lines.where()));
    }
  }
  return {};
}

// Text copied from a web page has them, and YAML does not take them for blanks.
void blank_no_break_spaces(std::string& text) {
  std::size_t kept = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool no_break = text.compare(i, 2, "\xc2\xa0") == 0;
    text[kept++] = no_break ? ' ' : text[i];
    if (no_break) ++i;
  }
  text.resize(kept);
}

// yaml-cpp's messages describe its own state, so look at the line for the likely slip.
std::string syntax_remedy(std::string_view text, int line_number) {
  std::size_t start = 0;
  for (int i = 1; i < line_number && start < text.size(); ++i)
    start = std::min(text.find('\n', start), text.size() - 1) + 1;
  const std::string_view line = text.substr(start, text.find('\n', start) - start);
  if (line.substr(0, line.find_first_not_of(" \t")).find('\t') != std::string_view::npos)
    return "indent with spaces, not tabs";
  if (line.find_first_of("[*") != std::string_view::npos) {
    return "close every bracket and quote, and put names that hold [ or * in quotes, like [\"gpu[01-16]\"]";
  }
  return "check the indentation, colons, brackets and quotes in " + quote(line) + " and the line before";
}

}  // namespace

// Builds the tree from yaml-cpp's events, so that limits hold while it grows. Throws Error to stop the
// parser.
class YamlBuilder : public YAML::EventHandler {
 public:
  explicit YamlBuilder(const std::string& file) : file_(std::make_shared<const std::string>(file)) {}

  std::optional<YamlNode> root;

  void OnDocumentStart(const YAML::Mark& /*mark*/) override { anchors_.clear(); }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    open(Kind::null, mark, anchor);
    close();
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& text) override {
    open(Kind::scalar, mark, anchor);
    open_.back().value.text = text;
    open_.back().value.bytes = text.size();
    close();
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end())
      throw Error{{*file_, mark.line + 1}, "an alias stands inside its own anchor", "remove it"};
    add(found->second, mark.line + 1);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Kind::list, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Kind::map, mark, anchor);
  }
  void OnMapEnd() override { close(); }

 private:
  using Kind = YamlNode::Kind;
  using Value = YamlNode::Value;

  struct Open {
    Value value;
    int line = 0;
    YAML::anchor_t anchor = 0;
    std::optional<YamlNode> key;  // of a map entry whose value is still to come
    std::unordered_map<std::string, int> key_lines;
    std::vector<YamlNode> merged;
  };

  void open(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (open_.size() >= max_yaml_depth) throw too_deep({*file_, mark.line + 1});
    open_.push_back({{kind, file_}, mark.line + 1, anchor});
  }

  void close() {
    Open done = std::move(open_.back());
    open_.pop_back();
    // "<<" supplies the keys that the map does not set itself.
    for (const YamlNode& source : done.merged) {
      if (!source.is_map())
        throw source.error("only maps can be merged", "name an anchor that is on a map").value();
      for (const YamlNode& entry : source.value_->children) {
        if (done.key_lines.emplace(lower(entry.key_), entry.line_).second)
          done.value.children.push_back(entry);
      }
    }
    const auto value = std::make_shared<const Value>(std::move(done.value));
    if (done.anchor != 0) anchors_[done.anchor] = value;
    add(value, done.line);
  }

  void add(const std::shared_ptr<const Value>& value, int line) {
    YamlNode node;
    node.value_ = value;
    node.line_ = line;
    if (open_.empty()) {
      if (root && value->kind != Kind::null)
        throw Error{node.where(), "a second YAML document starts here", "join the two"};
      if (!root) root = node;
      return;
    }
    Open& parent = open_.back();
    account(parent.value, node);
    if (parent.value.kind == Kind::list) return parent.value.children.push_back(std::move(node));
    if (!parent.key) {
      if (!node.is_scalar()) throw Error{node.where(), "a key is not a plain name", "write 'name: value'"};
      parent.key = std::move(node);
      return;
    }
    node.key_ = trim(parent.key->value_->text);
    node.line_ = parent.key->line_;
    parent.key.reset();
    if (const auto [first, fresh] = parent.key_lines.emplace(lower(node.key_), node.line_); !fresh) {
      throw Error{node.where(),
                  fmt::format("duplicate key {}, first on line {}", quote(node.key_), first->second),
                  "remove or rename one of them"};
    }
    if (node.key_ == "<<") {
      parent.merged = node.items();
    } else {
      parent.value.children.push_back(std::move(node));
    }
  }

  static void account(Value& parent, const YamlNode& child) {
    parent.values += child.value_->values;
    parent.bytes += child.value_->bytes;
    parent.depth = std::max(parent.depth, child.value_->depth + 1);
    if (parent.depth > max_yaml_depth) throw too_deep(child.where());
    if (parent.values > max_yaml_values || parent.bytes > 4 * max_yaml_bytes) {
      throw Error{child.where(),
                  fmt::format("with aliases expanded, the document passes the limit of {} values or {} MiB",
                              max_yaml_values, 4 * max_yaml_bytes / mebibyte),
                  "use host lists, and fewer aliases"};
    }
  }

  std::shared_ptr<const std::string> file_;
  std::vector<Open> open_;
  std::unordered_map<YAML::anchor_t, std::shared_ptr<const Value>> anchors_;
};

YamlNode::Kind YamlNode::kind() const { return value_->kind; }

Location YamlNode::where() const { return {*value_->file, line_}; }

tl::unexpected<Error> YamlNode::error(const std::string& what, std::string remedy) const {
  return fail(where(), key_.empty() ? what : printable(key_.substr(0, 64)) + ": " + what, std::move(remedy));
}

Result<std::string> YamlNode::text() const {
  if (is_scalar()) return std::string(trim(value_->text));
  if (kind() == Kind::null) return error("the value is missing", "write one, or remove the line");
  return error(is_list() ? "expected a single value, not a list" : "expected a single value, not keys",
               "check the indentation, and put a value that holds ': ' or starts with '[' in quotes");
}

Result<std::size_t> YamlNode::one_of(std::initializer_list<std::string_view> choices) const {
  IBSHARE_TRY(word, text());
  const auto* found = std::ranges::find(choices, canonical_key(word), canonical_key);
  if (found == choices.end()) return error("unknown value " + quote(word), suggestion(word, choices));
  return found - choices.begin();
}

std::vector<YamlNode> YamlNode::items() const {
  if (kind() == Kind::null) return {};
  if (!is_list()) return {*this};
  std::vector<YamlNode> out = value_->children;
  for (YamlNode& item : out) item.key_ = key_.substr(0, 64);
  return out;
}

Result<std::vector<YamlNode>> YamlNode::entries() const {
  if (is_map() || kind() == Kind::null) return value_->children;
  return error("expected keys and values, not " + (is_list() ? "a list" : quote(value_->text)),
               is_list() ? "write 'name: value' lines, without dashes"
                         : "write 'name: value' lines, with a space after the colon");
}

Result<> YamlNode::allow_keys(std::initializer_list<std::string_view> known) const {
  IBSHARE_TRY(all, entries());
  std::vector<bool> seen(known.size());
  for (const YamlNode& entry : all) {
    const auto* found = std::ranges::find(known, canonical_key(entry.key_), canonical_key);
    if (found == known.end())
      return fail(entry.where(), "unknown key " + quote(entry.key_), suggestion(entry.key_, known));
    if (seen[found - known.begin()])
      return fail(entry.where(), "duplicate key " + quote(*found), "remove one of them");
    seen[found - known.begin()] = true;
  }
  return {};
}

std::optional<YamlNode> YamlNode::find(std::string_view key) const {
  if (!is_map()) return std::nullopt;
  const std::string wanted = canonical_key(key);
  for (const YamlNode& entry : value_->children) {
    if (canonical_key(entry.key_) == wanted) return entry;
  }
  return std::nullopt;
}

Result<YamlNode> YamlNode::require(std::string_view key) const {
  if (auto found = find(key)) return *found;
  return error(fmt::format("the key '{}' is missing", key), "add it");
}

Result<YamlNode> parse_yaml(std::string_view text, const std::string& file) {
  if (text.size() > max_yaml_bytes) {
    return fail({file}, fmt::format("the text is larger than the limit of {} MiB", max_yaml_bytes / mebibyte),
                "use host lists");
  }
  IBSHARE_TRY(clean, to_text(std::string(text), file));
  blank_no_break_spaces(clean);
  IBSHARE_CHECK(check_brackets(clean, file));
  YamlBuilder builder(file);
  try {
    std::istringstream stream(clean);
    YAML::Parser parser(stream);
    // After a stray comma, yaml-cpp yields empty documents for ever.
    for (int documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents == 8) return fail({file}, "not valid YAML", "look for a stray comma or '---'");
    }
  } catch (const Error& error) {
    return fail(error);
  } catch (const YAML::Exception& exception) {
    const int line = exception.mark.line + 1;
    return fail({file, line}, "not valid YAML: " + printable(exception.msg.substr(0, 100)),
                syntax_remedy(clean, line));
  }
  if (!builder.root || builder.root->kind() == YamlNode::Kind::null) {
    return fail({file}, "the file is empty", "check that it is the right file");
  }
  return *builder.root;
}

Result<YamlNode> read_yaml(const std::filesystem::path& path) {
  IBSHARE_TRY(bytes, read_file(path, max_yaml_bytes));
  return parse_yaml(bytes, path.string());
}

}  // namespace ibshare::formats
