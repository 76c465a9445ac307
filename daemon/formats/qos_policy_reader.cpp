// Reads the SLs that a site gives out itself, in its qos-policy.conf and its partitions.conf.
#include <algorithm>
#include <array>
#include <utility>

#include "formats/qos_policy_file.hpp"
#include "formats/qos_policy_syntax.hpp"
#include "formats/text.hpp"
#include "formats/values.hpp"

namespace ibshare::formats {
namespace {

constexpr std::string_view first_release_header = "# Written by 'ibshare export'.";

std::string_view without_comment(std::string_view line) { return trim(line.substr(0, line.find('#'))); }

Result<Sl> parse_rule_sl(std::string_view text) {
  const auto sl = parse_c_number(trim(text));
  if (!sl || *sl >= sl_count) return fail({}, quote(text) + " is not an SL", "write one from 0 to 15");
  return static_cast<Sl>(*sl);
}

// "30000, 10000-20000" as service ids.
Result<std::string> service_ids(std::string_view ports, std::uint64_t base) {
  std::string ids;
  for (const std::string_view range : split(ports, ",")) {
    const char* separator = ids.empty() ? "" : ", ";
    for (const std::string_view end : split(range, "-")) {
      const auto port = parse_c_number(end);
      if (!port || *port > 0xffff) return fail({}, quote(end) + " is not a port number", "write 0 to 65535");
      ids += fmt::format("{}{:#x}", std::exchange(separator, "-"), base + *port);
    }
  }
  return ids;
}

// "sdp, port-num 30000"
Result<SiteRules::Ulp> parse_ulp(std::string_view text, Sl sl) {
  const std::size_t comma = std::min(text.find(','), text.size());
  const std::string protocol = lower(trim(text.substr(0, comma)));
  Scanner rest(text.substr(std::min(comma + 1, text.size())));
  struct Service {
    std::string_view protocol;
    std::uint64_t base;
    std::string_view ports;
  };
  for (const Service& service : {Service{"sdp", 0x10000, "0-0xffff"}, Service{"rds", 0x1060000, "18634"},
                                 Service{"iser", 0x1060000, "3260"}}) {
    if (protocol != service.protocol) continue;
    IBSHARE_TRY(ids, service_ids(rest.take("port-num") ? rest.rest() : service.ports, service.base));
    return SiteRules::Ulp{"service-id", ids, sl};
  }
  if (protocol == "ipoib" && rest.rest().empty()) return SiteRules::Ulp{"pkey", "0x7fff", sl};
  for (const auto& [word, field] : {std::pair("service-id", "service-id"),
                                    {"pkey", "pkey"},
                                    {"source-target-port-guid", "both"},
                                    {"source-port-guid", "source"},
                                    {"target-port-guid", "destination"}}) {
    if (rest.take(word) && !rest.rest().empty()) return SiteRules::Ulp{field, std::string(rest.rest()), sl};
  }
  return fail({}, quote(text) + " is not a rule that upstream OpenSM knows",
              "write it like 'any, service-id 0x010603db : 2', or as a qos-match-rule");
}

class SiteRulesReader {
 public:
  Result<SiteRules> read(std::string_view text, const std::string& file) {
    site_.file = file;
    if (text.starts_with(first_release_header)) return site_;
    bool ours = false;
    std::size_t start = 0;
    for (Lines lines(text, file); const auto line = lines.next();) {
      const std::size_t end = std::min(text.find('\n', start), text.size());
      const std::string_view whole = text.substr(start, end - start);
      start = end + 1;
      ours |= line->starts_with(block_begins);
      if (ours) {
        ours = !line->starts_with(block_ends);
        continue;
      }
      site_.text.append(whole) += '\n';
      IBSHARE_CHECK(at(lines.where(), read_line(without_comment(*line), lines.where())));
    }
    if (ours) {
      return fail({file}, fmt::format("the line '{}' is missing", block_ends),
                  "put it back, or remove IBShare's whole block");
    }
    if (!section_.empty()) {
      return fail(opened_, section_ + " is not closed, so OpenSM would drop every rule",
                  "add end-" + section_);
    }
    return site_;
  }

 private:
  Result<> read_line(std::string_view line, const Location& where) {
    if (line.empty()) return {};
    if (section_.empty()) {
      constexpr std::array<std::string_view, 5> sections{"port-groups", "qos-setup", "qos-levels",
                                                         "qos-match-rules", "qos-ulps"};
      if (std::ranges::count(sections, line) == 0) {
        return fail({}, quote(line) + " does not start a section of a qos-policy.conf",
                    "start one with a line such as qos-ulps or qos-levels");
      }
      section_ = line;
      opened_ = where;
    } else if (line == "end-" + section_) {
      section_.clear();
    } else if (section_ == "qos-levels") {
      return read_level_line(line);
    } else if (section_ == "qos-ulps") {
      const std::size_t colon = line.rfind(':');
      IBSHARE_TRY(sl, parse_rule_sl(line.substr(colon + 1)));
      site_.sls.set(raw(sl));
      if (lower(trim(line.substr(0, colon))) == "default") {
        if (!named_default_) site_.default_sl = sl;
        return {};
      }
      IBSHARE_TRY(ulp, parse_ulp(line.substr(0, colon), sl));
      site_.ulps.push_back(std::move(ulp));
    }
    return {};
  }

  Result<> read_level_line(std::string_view line) {
    const std::size_t colon = std::min(line.find(':'), line.size());
    const std::string_view key = trim(line.substr(0, colon));
    const std::string_view value = trim(line.substr(std::min(colon + 1, line.size())));
    if (key == "name") {
      level_.is_default = lower(value) == "default" || lower(value) == "\"default\"";
    } else if (key == "sl") {
      IBSHARE_TRY(sl, parse_rule_sl(value));
      site_.sls.set(raw(level_.sl = sl));
    } else if (key == "end-qos-level") {
      if (level_.is_default)
        std::tie(site_.default_sl, site_.default_limits) = std::pair(level_.sl, level_.limits);
      named_default_ |= std::exchange(level_, Level{false, {}, {}}).is_default;
    } else if (key != "use" && !value.empty()) {
      level_.limits += qos_field(key, value);
    }
    return {};
  }

  struct Level {
    bool is_default;
    Sl sl;
    std::string limits;
  };

  SiteRules site_;
  std::string section_;
  Location opened_;
  Level level_{};
  bool named_default_ = false;  // which wins over the one in qos-ulps
};

}  // namespace

Result<SiteRules> parse_site_rules(std::string_view text, const std::string& file) {
  return SiteRulesReader().read(text, file);
}

// "name=0x8001, ipoib, sl=2 : ALL=full;"
void add_partition_sls(std::string_view text, SiteRules& site) {
  std::string bare;
  for (Lines lines(text, ""); const auto line = lines.next();) bare.append(without_comment(*line)) += ' ';
  std::map<std::string_view, std::uint16_t> pkeys{{"Default", default_partition}};
  for (const std::string_view statement : split(bare, ";")) {
    const auto flags = split(statement.substr(0, statement.find(':')), ",");
    if (flags.empty()) continue;
    const std::size_t equals = flags[0].find('=');
    const std::string_view name = trim(flags[0].substr(0, equals));
    if (const auto number = parse_c_number(trim(flags[0].substr(equals + 1))))
      pkeys[name] = *number & default_partition;
    const std::uint16_t pkey = pkeys[name];
    if (pkey != 0) site.partitions.try_emplace(pkey);
    for (const std::string_view flag : std::span(flags).subspan(1)) {
      const auto sides = split(flag, "=");
      const auto sl = parse_rule_sl(sides.size() == 2 && sides[0] == "sl" ? sides[1] : "");
      if (sl) site.sls.set(raw(*sl));
      if (sl && pkey != 0) site.partitions[pkey] = *sl;
    }
  }
}

}  // namespace ibshare::formats
