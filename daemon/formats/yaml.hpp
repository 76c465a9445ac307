#pragma once

#include <filesystem>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "formats/file.hpp"
#include "formats/text.hpp"

namespace ibshare::formats {

inline constexpr std::size_t max_yaml_bytes = 8 * mebibyte;
inline constexpr std::size_t max_yaml_depth = 64;
// An alias counts as all that it stands for.
inline constexpr std::size_t max_yaml_values = 1'000'000;

// One value of a strictly read YAML document: no key appears twice, and scalars stay text for our own
// parsers. Cheap to copy. Errors name the file, the line and the key.
class YamlNode {
 public:
  enum class Kind : std::uint8_t { null, scalar, list, map };

  [[nodiscard]] Kind kind() const;
  [[nodiscard]] bool is_scalar() const { return kind() == Kind::scalar; }
  [[nodiscard]] bool is_list() const { return kind() == Kind::list; }
  [[nodiscard]] bool is_map() const { return kind() == Kind::map; }
  // For a value in a map, the line of its key.
  [[nodiscard]] Location where() const;
  // The key that this value, or the list that holds it, stands under.
  [[nodiscard]] const std::string& key() const { return key_; }
  // "FILE:LINE: KEY: what; remedy"
  [[nodiscard]] tl::unexpected<Error> error(const std::string& what, std::string remedy) const;

  [[nodiscard]] Result<std::string> text() const;
  // A scalar through a parser of formats/values.hpp: `node.as(parse_rate)`, `node.as(parse_integer, 0, 15)`.
  template <class Parser, class... Arguments>
  [[nodiscard]] auto as(Parser parse, Arguments... arguments) const -> decltype(parse("", arguments...)) {
    IBSHARE_TRY(scalar, text());
    auto value = parse(scalar, arguments...);
    if (!value) return error(value.error().what, value.error().remedy);
    return value;
  }
  // The index of the scalar among the choices, in any letter case.
  [[nodiscard]] Result<std::size_t> one_of(std::initializer_list<std::string_view> choices) const;

  // A list's items. Any other value is a list of one, and null a list of none.
  [[nodiscard]] std::vector<YamlNode> items() const;
  // A map's values in the order written, each with its key(). Null is an empty map.
  [[nodiscard]] Result<std::vector<YamlNode>> entries() const;
  // Fails unless this is a map, or null, with only these keys. Suggests the nearest for one that is unknown.
  [[nodiscard]] Result<> allow_keys(std::initializer_list<std::string_view> known) const;
  // Keys match in any letter case, and with '-' for '_'.
  [[nodiscard]] std::optional<YamlNode> find(std::string_view key) const;
  [[nodiscard]] Result<YamlNode> require(std::string_view key) const;

 private:
  friend class YamlBuilder;
  struct Value;

  std::shared_ptr<const Value> value_;
  std::string key_;
  int line_ = 0;
};

// `file` is for messages.
Result<YamlNode> parse_yaml(std::string_view text, const std::string& file);
Result<YamlNode> read_yaml(const std::filesystem::path& path);
// Empty for text that has only comments, which the two above refuse.
Result<std::optional<YamlNode>> parse_optional_yaml(std::string_view text, const std::string& file);

}  // namespace ibshare::formats
