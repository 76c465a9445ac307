#include "formats/yaml.hpp"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <sstream>
#include <unordered_map>
#include <unordered_set>

#include "fabric/topology.hpp"
#include "formats/pasted.hpp"
#include "formats/yaml_slips.hpp"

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

std::string suggestion(std::string_view word, std::initializer_list<std::string_view> known) {
  const auto near = closest(word, std::span(known.begin(), known.size()));
  return near ? fmt::format("did you mean '{}'?", *near)
              : fmt::format("use one of: {}", fmt::join(known, ", "));
}

// A key that is not known may be the trace of another slip.
Error unknown_key(const YamlNode& entry, const YamlNode* before,
                  std::initializer_list<std::string_view> known) {
  const std::string& key = entry.key();
  const bool bare = entry.kind() == YamlNode::Kind::null;
  if (bare && key.find_first_of(":=") != std::string::npos &&
      closest(trim(key.substr(0, key.find_first_of(":="))), std::span(known.begin(), known.size()))) {
    return {entry.where(), "unknown key " + quote(key), "write a colon and a space after the key"};
  }
  // Between braces, a comma ends a value.
  if (bare && before != nullptr && before->is_scalar() && before->where().line == entry.where().line) {
    const std::string typed = *before->text() + "," + key;
    const bool number = typed.find_first_not_of("0123456789") == typed.size() - key.size() - 1 &&
                        key.find_first_of("0123456789") == 0;
    return before
        ->error(quote(typed) + " has a comma, which " +
                    (number ? "may mark decimals or thousands" : "ends the value"),
                number ? "write a point for decimals, and nothing between thousands" : "put it in quotes")
        .value();
  }
  const std::size_t dot = key.find('.');
  if (dot != std::string::npos && std::ranges::count(known, canonical_key(key.substr(0, dot))) > 0) {
    return {
        entry.where(), "unknown key " + quote(key),
        "nest it, like " + quote(fmt::format("{}: {{{}: ...}}", key.substr(0, dot), key.substr(dot + 1)))};
  }
  return {entry.where(), "unknown key " + quote(key), suggestion(key, known)};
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
    std::unordered_set<std::string> settings;
    if (!done.merged.empty()) {
      for (const YamlNode& own : done.value.children) settings.insert(canonical_key(own.key_));
    }
    for (const YamlNode& source : done.merged) {
      if (!source.is_map())
        throw source.error("only maps can be merged", "name an anchor that is on a map").value();
      for (const YamlNode& entry : source.value_->children) {
        // Maps may be under names, in which '-' and '_' differ.
        const bool respelt = !settings.insert(canonical_key(entry.key_)).second && !entry.is_map();
        if (!respelt && done.key_lines.emplace(lower(entry.key_), entry.line_).second)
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
      if (value->kind == Kind::null) return;
      if (root) throw Error{node.where(), "a second YAML document starts here", "join the two"};
      root = node;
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
      return fail(unknown_key(entry, &entry == all.data() ? nullptr : &entry - 1, known));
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

Result<std::optional<YamlNode>> parse_optional_yaml(std::string_view text, const std::string& file) {
  if (text.size() > max_yaml_bytes) {
    return fail({file}, fmt::format("the text is larger than the limit of {} MiB", max_yaml_bytes / mebibyte),
                "use host lists");
  }
  IBSHARE_TRY(decoded, to_text(std::string(text), file));
  const std::string clean = with_whole_escapes(Pasted(decoded).text());
  IBSHARE_CHECK(screen_yaml(clean, file));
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
    return fail(explain_yaml_error(clean, {file, exception.mark.line + 1}, exception.msg));
  }
  return builder.root;
}

Result<YamlNode> parse_yaml(std::string_view text, const std::string& file) {
  IBSHARE_TRY(root, parse_optional_yaml(text, file));
  if (!root) return fail({file}, "the file is empty", "check that it is the right file");
  return *root;
}

Result<YamlNode> read_yaml(const std::filesystem::path& path) {
  IBSHARE_TRY(bytes, read_file(path, max_yaml_bytes));
  return parse_yaml(bytes, path.string());
}

}  // namespace ibshare::formats
