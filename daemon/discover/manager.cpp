#include "discover/manager.hpp"

#include <algorithm>

#include "mad/subnet_attributes.hpp"

namespace ibshare::discover {

std::optional<ManagerAnswer> ask_manager(mad::Engine& engine, const Fabric& fabric, PortId local) {
  mad::PortInfo own;
  engine.submit({fabric.lid_of(local), mad::Attribute::port_info, fabric[local].number},
                [&](const mad::Reply& reply) {
                  if (reply.ok()) own = mad::decode_port_info(reply.data);
                });
  engine.run();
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
  engine.run();
  return answer;
}

PortId find_port_by_guid(const Fabric& fabric, Guid guid) {
  const auto found = std::ranges::find(fabric.ports(), guid, &Port::guid);
  return found == fabric.ports().end() ? no_port : static_cast<PortId>(found - fabric.ports().begin());
}

}  // namespace ibshare::discover
