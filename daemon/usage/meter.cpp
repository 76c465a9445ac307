#include "usage/meter.hpp"

#include <algorithm>

#include "formats/file.hpp"

namespace ibshare::usage {
namespace {

using namespace std::chrono_literals;

constexpr std::array ledger_files{"usage", "usage.copy"};
constexpr std::size_t max_ledger_bytes = 256 * formats::mebibyte;
constexpr std::size_t stored_bytes_per_second = 50'000;

}  // namespace

// No failover is this quick.
bool Meter::unbroken(TimePoint now) const {
  return last_reading_ && now - *last_reading_ < config_.period + 3s;
}

void Meter::take(const Deployment& model, const control::Report& report, std::span<const SentTotal> totals,
                 Now now) {
  if (!unbroken(now.steady)) load();
  ledger_.take(model, report, totals, now);
  if (unbroken(now.steady)) ledger_.note_shortfalls(model, report, now.steady - *last_reading_);
  last_reading_ = now.steady;
  if (now.steady >= next_store_) store(now.steady);
}

void Meter::close(TimePoint now) {
  if (unbroken(now)) store(now);
}

void Meter::load() {
  if (config_.observe) return;
  unreadable_.reset();
  for (const char* name : ledger_files) {
    const auto path = config_.state_dir / name;
    if (!disk_.has(path)) continue;
    const auto text = disk_.read(path, max_ledger_bytes);
    const auto hash = text ? std::optional(std::hash<std::string>()(*text)) : std::nullopt;
    if (hash && hash == file_hash_) return;
    auto ledger = text.and_then([&](const std::string& lines) { return Ledger::parse(lines, path); });
    if (ledger) {
      ledger_ = std::move(*ledger);
      file_hash_ = hash;
      stored_ = std::make_shared<const Tallies>(sum(ledger_.history()).tallies);
      return;
    }
    const Error& why = ledger.error();
    if (why.kind == Error::Kind::refusal) {
      unreadable_ = {why.where, why.what,
                     "usage is counted anew and not stored; mend that, and restart ibshared"};
      return;
    }
    damage_ = {why.where, why.what, "usage goes on from usage.copy, or from zero if that is lost too"};
    set_aside_ = false;
  }
}

void Meter::store(TimePoint now) {
  const std::string text = ledger_.serialise();
  next_store_ = now + std::clamp(std::chrono::seconds(text.size() / stored_bytes_per_second), 2s, 30s);
  if (!config_.observe && !unreadable_) {
    if (!std::exchange(set_aside_, true)) disk_.rename(damage_->where.file, damage_->where.file + ".damaged");
    unwritten_ = error_of(disk_.write(config_.state_dir / ledger_files[0], text));
    if (unwritten_) return;
    file_hash_ = std::hash<std::string>()(text);
    if (now >= next_copy_ && disk_.write(config_.state_dir / ledger_files[1], text)) next_copy_ = now + 10min;
  }
  stored_ = std::make_shared<const Tallies>(sum(ledger_.history()).tallies);
}

std::shared_ptr<const Usage> Meter::usage() const {
  Usage usage{ledger_.history(), ledger_.until(), stored_};
  for (const auto& warning : {damage_, unreadable_, unwritten_}) {
    if (warning) usage.warnings.push_back(*warning);
  }
  return std::make_shared<const Usage>(std::move(usage));
}

}  // namespace ibshare::usage
