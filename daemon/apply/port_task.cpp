#include "apply/port_task.hpp"

#include <algorithm>

#include "mad/congestion_attributes.hpp"
#include "mad/subnet_attributes.hpp"

namespace ibshare::apply {
namespace {

// Blocks past the limit have no effect, and each repeats a limit that may have changed since it was read.
bool same_in_effect(const CcState& a, const CcState& b) {
  const std::size_t blocks =
      std::min({a.table_limit() / mad::cc_block_entries + std::size_t{1}, a.table.size(), b.table.size()});
  return a.setting == b.setting && std::equal(a.table.data(), a.table.data() + blocks, b.table.data());
}

bool writes_lanes(const Write& write) {
  return write.part != Part::cc_table && write.part != Part::cc_setting;
}

bool fits(const VlArbTable& table, std::size_t entries) {
  return std::all_of(table.data() + std::min(entries, table.size()), table.data() + table.size(),
                     [](const VlArbEntry& entry) { return entry.weight == 0; });
}

}  // namespace

// Writing the part of a table that fits could leave a lane without weight.
bool PortTask::offered() const {
  const PortCapabilities& offer = address_.offer;
  if (desired_.lanes && !(offer.has_lanes() && fits(desired_.lanes->low, offer.low_entries) &&
                          fits(desired_.lanes->high, offer.high_entries))) {
    return false;
  }
  return !desired_.cc ||
         (offer.cc && desired_.cc->table.size() * mad::cc_block_entries <= offer.cc_table_entries);
}

void PortTask::learn(unsigned round) {
  if (!offered()) {
    failure = Failure::not_offered;
    return;
  }
  if (desired_.lanes && observed_->check_width) check_width();
  if (desired_.lanes && !observed_->lanes) {
    read_all_lanes();
  } else if (desired_.lanes && observed_->check_lanes) {
    sample_lanes(round);
  }
  if (desired_.cc && (!observed_->cc || observed_->check_cc)) learn_cc();
}

// A map to a lane that is not in operation would drop packets.
void PortTask::check_width() {
  observed_->check_width = true;
  engine_->submit({address_.lid, mad::Attribute::port_info, address_.number},
                  [this](const mad::Reply& reply) {
                    if (!reply.ok()) return void(failure = failure_of(reply));
                    const mad::PortInfo info = mad::decode_port_info(reply.data);
                    observed_->check_width = other_lanes = info.link_up && info.lanes != address_.offer.lanes;
                    if (other_lanes) failure = Failure::not_offered;
                  });
}

void PortTask::read_all_lanes() {
  read_lanes(*engine_, address_, std::nullopt, [this](Attempt<LaneState> lanes) {
    if (!lanes) {
      failure = lanes.error();
      return;
    }
    lanes->compact();
    observed_->lanes = std::make_shared<const LaneState>(std::move(*lanes));
    observed_->check_lanes = false;
  });
}

void PortTask::sample_lanes(unsigned round) {
  unsigned input = (round + address_.number) % (address_.switch_ports + 1U);
  // A subnet manager gives all inputs one map, which may be ours for all but those with a lane of their own.
  const std::vector<Sl2Vl>& maps = observed_->lanes->maps;
  const auto odd = std::ranges::find_if(maps, [&](const Sl2Vl& map) { return map != maps.front(); });
  if (observed_->was_reset && odd != maps.end()) input = odd - maps.begin();
  read_lanes(*engine_, address_, input, [this, input](Attempt<LaneState> sample) {
    if (!sample) {
      failure = sample.error();
      return;
    }
    std::shared_ptr<const LaneState>& known = observed_->lanes;
    observed_->check_lanes = false;
    if (same_table(sample->low, known->low) && same_table(sample->high, known->high) &&
        sample->map(0) == known->map(input)) {
      return;
    }
    drifted = true;
    if (!observed_->was_reset) check_width();
    if (address_.shape().inputs == 1) {
      known = std::make_shared<const LaneState>(std::move(*sample));
    } else {
      known.reset();
      read_all_lanes();
    }
  });
}

void PortTask::learn_cc() {
  read_cc(*engine_, address_, [this](Attempt<CcState> cc) {
    if (!cc) {
      cc_failure = cc.error();
      desired_.cc.reset();
      return;
    }
    drifted = drifted || (observed_->cc && !same_in_effect(*cc, *observed_->cc));
    observed_->cc = std::move(*cc);
    observed_->check_cc = false;
  });
}

std::vector<Write> PortTask::writes() const {
  std::vector<Write> all;
  if (desired_.lanes) all = diff(*observed_->lanes, *desired_.lanes, address_.shape());
  if (desired_.cc) std::ranges::move(diff(*observed_->cc, *desired_.cc), std::back_inserter(all));
  return all;
}

std::size_t PortTask::count_sets(const std::vector<Write>& writes) const {
  std::size_t count = 0;
  for (const Write& step : writes) {
    if (step.form == Write::Form::check) continue;
    count +=
        requests_for(address_, step, observed_->lanes.get(), desired_.lanes.get(), desired_.cc.get()).size();
  }
  return count;
}

void PortTask::write() {
  steps_ = writes();
  std::ranges::reverse(steps_);
  start_step();
}

void PortTask::start_step() {
  if (steps_.empty() || failure) {
    steps_ = std::vector<Write>();
    requests_ = std::vector<mad::Request>();
    return;
  }
  requests_ =
      requests_for(address_, steps_.back(), observed_->lanes.get(), desired_.lanes.get(), desired_.cc.get());
  remapped |= steps_.back().part == Part::sl2vl;
  pending_ = requests_.size();
  for (std::size_t i = 0; i < requests_.size(); ++i) {
    engine_->submit(requests_[i], [this, i](const mad::Reply& reply) { on_reply(i, reply); });
  }
}

void PortTask::on_reply(std::size_t index, const mad::Reply& reply) {
  const bool check = requests_[index].method == mad::Method::get;
  if (!writes_lanes(steps_.back()) && reply.outcome != mad::Outcome::skipped)
    cc_set_dropped = reply.outcome == mad::Outcome::no_reply;
  if (!reply.ok()) {
    failure = failure_of(reply);
  } else if (!kept(address_, requests_[index], reply.data)) {
    failure = check ? Failure::one_map : Failure::not_kept;
  } else if (!check) {
    ++sets;
  }
  if (--pending_ > 0) return;
  const Write& step = steps_.back();
  if (!failure) {
    note_written(step);
  } else if (!writes_lanes(step)) {
    // A Set without a reply may well have taken effect.
    observed_->cc.reset();
    cc_failure = failure;
  } else {
    observed_->lanes.reset();
  }
  steps_.pop_back();
  start_step();
}

void PortTask::note_written(const Write& write) {
  if (write.part == Part::cc_table) {
    // Later blocks are forgotten: each repeats the device's one limit, which may just have changed.
    observed_->cc->table = desired_.cc->table;
  } else if (write.part == Part::cc_setting) {
    observed_->cc->setting = desired_.cc->setting;
  } else if (std::ranges::count_if(steps_, writes_lanes) == 1) {
    observed_->lanes = desired_.lanes;
  } else {
    LaneState lanes = *observed_->lanes;
    if (write.part == Part::sl2vl) {
      lanes.maps = desired_.lanes->maps;
      if (write.form == Write::Form::wildcard) lanes.maps = {desired_.lanes->map(write.indexes.front())};
    } else {
      (write.part == Part::low_table ? lanes.low : lanes.high) = write.table;
    }
    observed_->lanes = std::make_shared<const LaneState>(std::move(lanes));
  }
}

}  // namespace ibshare::apply
