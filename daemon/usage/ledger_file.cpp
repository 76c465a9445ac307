// The ledger as it is stored. docs/configuration.md describes the lines.
#include <fmt/format.h>

#include "formats/text.hpp"
#include "usage/ledger.hpp"

namespace ibshare::usage {
namespace {

constexpr std::uint64_t ledger_format = 1;

}  // namespace

std::string Ledger::serialise() const {
  std::string text = fmt::format("ibshare-usage {}\n", ledger_format);
  const auto out = std::back_inserter(text);
  for (const auto& period : history()) {
    fmt::format_to(out, "period {}\n", period->start);
    for (const auto& [name, tally] : period->tallies)
      fmt::format_to(out, "sent {} {} {} {}\n", tally.bytes, tally.estimated_bytes, tally.short_ms, name);
  }
  for (const auto& [key, counter] : counters_)
    fmt::format_to(out, "port {:#x} {} {} {}\n", raw(key.node), key.number, counter.bytes, counter.owner);
  return text + fmt::format("end {:.0f}\n", until_);
}

Result<Ledger> Ledger::parse(std::string_view text, const std::string& file) {
  formats::Lines lines(text, file);
  formats::Scanner head(lines.next().value_or(""));
  const auto format = head.take("ibshare-usage") ? head.number() : std::nullopt;
  if (format > ledger_format)
    return refuse({{file}, fmt::format("format {} is from a later release", *format), ""});
  Ledger ledger;
  for (std::optional<std::string_view> line; format && (line = lines.next());) {
    formats::Scanner words(*line);
    const std::string_view kind = words.word();
    const auto first = words.number(kind == "port" ? 16 : 10);
    const auto second = words.number();
    const auto third = words.number();
    const std::string name(words.word());
    const bool full = first && second && third && !name.empty();
    if (kind == "end" && first && text.ends_with('\n')) {
      ledger.until_ = static_cast<double>(*first);
      return ledger;
    }
    if (kind == "period" && first && static_cast<std::int64_t>(*first) > ledger.open_.start) {
      Period last = std::exchange(ledger.open_, {static_cast<std::int64_t>(*first)});
      if (last.start != 0) ledger.closed_.push_back(std::make_shared<const Period>(std::move(last)));
    } else if (kind == "sent" && full && ledger.open_.start != 0) {
      ledger.open_.tallies[name] = {*first, *second, *third};
    } else if (kind == "port" && full) {
      ledger.counters_[{Guid{*first}, static_cast<std::uint8_t>(*second)}] = {*third, name};
    } else {
      break;
    }
  }
  return fail(lines.where(), "damaged or cut short", "");
}

}  // namespace ibshare::usage
