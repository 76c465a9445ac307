#include "discover/manager.hpp"

#include <algorithm>
#include <utility>

#include "mad/subnet_attributes.hpp"

namespace ibshare::discover {

std::optional<ManagerAnswer> ask_manager(mad::Engine& engine, const Fabric& fabric, PortId local,
                                         Duration patience) {
  mad::PortInfo own;
  engine.submit({fabric.lid_of(local), mad::Attribute::port_info, fabric[local].number},
                [&](const mad::Reply& reply) {
                  if (reply.ok()) own = mad::decode_port_info(reply.data);
                });
  engine.run({.patience = patience});
  const Lid lid = own.manager_lid;
  std::optional<ManagerAnswer> answer;
  // A program answers this one, not the port's own agent, which may be well while the program is gone.
  engine.submit({.lid = lid, .attribute = mad::Attribute::sm_info, .optional = true},
                [&](const mad::Reply& reply) {
                  if (!reply.ok()) return;
                  const mad::SmInfo info = mad::decode_sm_info(reply.data);
                  const auto port = fabric.find_port(lid);
                  answer = {{info.guid, lid, info.priority, info.master,
                             port && fabric[*port].node == fabric[local].node, own.manager_sl},
                            info.activity};
                });
  engine.run({.patience = patience});
  return answer;
}

Activity ManagerWatch::hear(const std::optional<ManagerAnswer>& answer, std::size_t switches) {
  // Answers to us, to standby managers and to traps.
  constexpr std::uint32_t idle_smps = 8;
  // One lost SMP is no news.
  if (!answer) return ++misses_ < 2 ? activity_ : activity_ = Activity::silent;
  misses_ = 0;
  const bool was_deposed = std::exchange(deposed_, !answer->manager.master);
  if (deposed_) return activity_ = Activity::silent;
  const auto last = std::exchange(last_, answer);
  if (!last) return activity_ = was_deposed ? Activity::restarted : Activity::quiet;
  if (was_deposed || last->manager.guid != answer->manager.guid || answer->activity < last->activity) {
    burst_ = 0;
    return activity_ = Activity::restarted;
  }
  const std::uint32_t sent = answer->activity - last->activity;
  burst_ = sent > idle_smps ? burst_ + sent : 0;
  if (burst_ == 0) return activity_ = Activity::quiet;
  if (activity_ == Activity::restarted) return activity_;
  // A light sweep asks each switch a question or two, and writes nothing.
  return activity_ = burst_ > 4 * switches + idle_smps ? Activity::sweeping : Activity::quiet;
}

PortId find_port_by_guid(const Fabric& fabric, Guid guid) {
  const auto found = std::ranges::find(fabric.ports(), guid, &Port::guid);
  return found == fabric.ports().end() ? no_port : static_cast<PortId>(found - fabric.ports().begin());
}

}  // namespace ibshare::discover
