#include "lab/live/interposer.hpp"

#include "lab/agents/request.hpp"

#include <iba/ib_types.h>

#include <bit>

namespace ibshare::lab {
namespace {

// libumad2sim has no timers, so a lost MAD must be handed back as the kernel would, or OpenSM waits for ever.
constexpr Duration kernel_timeout = std::chrono::milliseconds(200);
// ibsim hands SMInfo to the other manager's process, which may be dead or frozen, or merely descheduled.
constexpr Duration manager_patience = std::chrono::seconds(1);

ib_smp_t as_smp(const Mad& mad) { return std::bit_cast<ib_smp_t>(mad); }
Lid destination_of(const SimMad& message) { return Lid{be16toh(static_cast<std::uint16_t>(message.dlid))}; }
bool is_smp(const ib_smp_t& smp) {
  return smp.mgmt_class == IB_MCLASS_SUBN_LID || smp.mgmt_class == IB_MCLASS_SUBN_DIR;
}
// ibsim overwrites the top 16 bits.
std::uint64_t transaction_of(const ib_smp_t& smp) { return be64toh(smp.trans_id) & 0xffff'ffff'ffff; }

Interposer::Delivery timed_out(SimMad request, TimePoint now) {
  request.status = htobe32(ETIMEDOUT);
  return {.message = request, .at = now + kernel_timeout};
}

}  // namespace

Interposer::Delivery Interposer::from_client(const SimMad& message, TimePoint now) {
  const ib_smp_t smp = as_smp(message.mad);
  const Delivery onward{.message = message, .to_ibsim = true, .at = now};
  const bool request = smp.method == IB_MAD_METHOD_GET || smp.method == IB_MAD_METHOD_SET;
  const bool unknown_to_ibsim =
      smp.mgmt_class == IB_MCLASS_SUBN_LID && be16toh(smp.attr_id) >= first_vendor_attribute;
  if (is_smp(smp) && !unknown_to_ibsim) {
    if (request && smp.attr_id == IB_MAD_ATTR_SM_INFO) {
      polls_[transaction_of(smp)] = timed_out(message, now + manager_patience);
      return onward;
    }
    const auto target = request ? target_of(message) : std::nullopt;
    if (!target) return onward;
    if (!agents_.admit(*target, message.mad)) return timed_out(message, now);
    pending_[transaction_of(smp)] = {*target, message.mad};
    return onward;
  }
  if (!unknown_to_ibsim && smp.mgmt_class != IB_MCLASS_PERF && smp.mgmt_class != IB_MCLASS_CC) return onward;

  const std::optional<PortId> target = target_of(message);
  if (!target || !reachable(destination_of(message), *target) || !agents_.admit(*target, message.mad)) {
    return timed_out(message, now);
  }
  const SimMad reply{.dlid = message.slid,
                     .slid = message.dlid,
                     .dqp = message.sqp,
                     .sqp = message.dqp,
                     .length = htobe64(sizeof(Mad)),
                     .mad = agents_.answer(*target, message.mad)};
  const std::optional<TimePoint> due = agents_.schedule(*target, now).reply;
  return due ? Delivery{.message = reply, .at = *due} : timed_out(message, now);
}

Interposer::Delivery Interposer::from_ibsim(SimMad message, TimePoint now) {
  const ib_smp_t smp = as_smp(message.mad);
  const bool outcome = is_smp(smp) && (smp.method == IB_MAD_METHOD_GET_RESP || message.status != 0);
  if (outcome) polls_.erase(transaction_of(smp));
  const auto entry = outcome ? pending_.extract(transaction_of(smp)) : decltype(pending_)::node_type{};
  if (entry.empty() || message.status != 0) return {.message = message, .at = now};

  const Pending& asked = entry.mapped();
  agents_.mirror(asked.target, asked.request, message.mad);
  if (smp.mgmt_class == IB_MCLASS_SUBN_DIR) return {.message = message, .at = now};
  if (const auto due = agents_.schedule(asked.target, now).reply) return {.message = message, .at = *due};
  std::swap(message.dlid, message.slid);
  message.mad = asked.request;
  return timed_out(message, now);
}

std::optional<SimMad> Interposer::take_overdue(TimePoint now) {
  const auto overdue = std::ranges::find_if(polls_, [&](const auto& poll) { return poll.second.at <= now; });
  if (overdue == polls_.end()) return std::nullopt;
  return polls_.extract(overdue).mapped().message;
}

std::optional<PortId> Interposer::target_of(const SimMad& message) const {
  const Fabric& fabric = engine_.fabric();
  const ib_smp_t smp = as_smp(message.mad);
  const Lid lid = destination_of(message);
  if (smp.mgmt_class != IB_MCLASS_SUBN_DIR) return fabric.find_port(lid);

  std::optional<PortId> at = is_unicast(lid) ? fabric.find_port(lid) : home_;
  if (smp.hop_count >= IB_SUBNET_PATH_HOPS_MAX) return std::nullopt;
  for (int hop = 1; at && hop <= smp.hop_count; ++hop) {
    const NodeId node = fabric[*at].node;
    if (smp.initial_path[hop] > fabric[node].port_count) return std::nullopt;
    const PortId peer = fabric[fabric.port(node, smp.initial_path[hop])].peer;
    if (peer == no_port) return std::nullopt;
    at = fabric.node_of(peer).is_switch() ? fabric.node_of(peer).port0 : peer;
  }
  return at;
}

// By the forwarding tables, over links that are up.
bool Interposer::reachable(Lid lid, PortId target) const {
  const Fabric& fabric = engine_.fabric();
  PortId at = home_;
  for (int hop = 0; hop < max_hops; ++hop) {
    const Node& node = fabric.node_of(at);
    if (at == target || node.port0 == target) return true;
    if (!node.is_switch() && hop > 0) return false;
    const PortId out = node.is_switch() ? engine_.routes().next(fabric, fabric[at].node, lid) : at;
    if (out == no_port || !engine_.port(out).up) return false;
    at = fabric[out].peer;
  }
  return false;
}

}  // namespace ibshare::lab
