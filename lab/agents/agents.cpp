#include "lab/agents/agents.hpp"

#include "lab/agents/congestion_agent.hpp"
#include "lab/agents/performance_agent.hpp"
#include "lab/agents/subnet_agent.hpp"

namespace ibshare::lab {
namespace {

MadClass class_of(const Request& request) {
  const std::uint8_t code = request.header().mgmt_class;
  return code == IB_MCLASS_SUBN_DIR ? MadClass::subnet : MadClass{code};
}

}  // namespace

struct Agents::State {
  State(Engine& simulated, Firmware offered, Faults wrong, std::uint64_t seed, TrafficSource source)
      : engine(simulated),
        firmware(std::move(offered)),
        faults(std::move(wrong)),
        random(~seed),
        busy_until(engine.fabric().nodes().size()),
        subnet(engine, firmware),
        performance(engine.fabric(), firmware, faults.stuck, std::move(source)),
        congestion(engine, firmware) {}

  // Half of the losses fall on requests and half on replies, so that some Sets act unconfirmed.
  bool lose_request() { return faults.mad_loss > 0 && random.fraction() < faults.mad_loss / 2; }
  bool lose_reply() {
    return faults.mad_loss > 0 && random.fraction() < faults.mad_loss / (2 - faults.mad_loss);
  }

  MadStatus dispatch(Request& request) {
    const ib_mad_t& header = request.header();
    if (header.method != IB_MAD_METHOD_GET && !request.is_set()) return IB_MAD_STATUS_UNSUP_METHOD;
    const int version = class_of(request) == MadClass::congestion ? 2 : 1;
    if (header.base_ver != 1 || header.class_ver != version) return IB_MAD_STATUS_UNSUP_CLASS_VER;
    switch (class_of(request)) {
      case MadClass::subnet:
        return subnet.answer(request);
      case MadClass::performance:
        return performance.answer(request);
      case MadClass::congestion:
        return congestion.answer(request);
    }
    return IB_MAD_STATUS_UNSUP_CLASS_VER;
  }

  Engine& engine;
  Firmware firmware;
  Faults faults;
  Random random;
  MadCounts counts;
  ByNode<TimePoint> busy_until;
  SubnetAgent subnet;
  PerformanceAgent performance;
  CongestionAgent congestion;
};

Agents::Agents(Engine& engine, Firmware firmware, Faults faults, std::uint64_t seed, TrafficSource source) {
  if (!source) source = [&engine](PortId port) { return engine.traffic(port); };
  state_ = std::make_unique<State>(engine, std::move(firmware), std::move(faults), seed, std::move(source));
}

Agents::~Agents() = default;

bool Agents::admit(PortId port, const Mad& request) {
  Mad bytes = request;
  const Request view(port, bytes);
  const NodeId device = state_->engine.fabric()[port].node;
  const MadClass mad_class = class_of(view);
  ++state_->counts.by_kind[{mad_class, MadMethod{view.header().method}, be16toh(view.attribute()), device}];
  if (state_->faults.dead.contains(device)) return false;
  if (view.header().mgmt_class != IB_MCLASS_SUBN_DIR && state_->lose_request()) return false;
  if (!view.is_set() || mad_class == MadClass::performance) return true;
  if (view.attribute() == htobe16(qos_config_sl) && state_->engine.hardware().limiter == LimiterKind::silent)
    return false;
  const std::uint64_t key =
      mad_class == MadClass::subnet ? state_->firmware.m_key : state_->congestion.key(port);
  return key == 0 || key == view.key();
}

Mad Agents::answer(PortId port, const Mad& request) {
  Mad bytes = request;
  Request view(port, bytes);
  ib_mad_t header = view.header();
  header.status = state_->dispatch(view);
  header.method = IB_MAD_METHOD_GET_RESP;
  view.reply(header, 0);
  return bytes;
}

Agents::Service Agents::schedule(PortId port, TimePoint now) {
  const NodeId node = state_->engine.fabric()[port].node;
  const auto slow = state_->faults.slow.find(node);
  const Duration takes =
      slow != state_->faults.slow.end() ? slow->second : state_->faults.latency.value_or(Duration{});
  TimePoint& busy = state_->busy_until[node];
  busy = std::max(busy, now) + takes;
  // It acts at some moment of that time, so a reply's arrival dates a counter only roughly.
  const TimePoint acts = takes > Duration{} ? busy - Duration(state_->random.below(takes.count())) : busy;
  return {acts, state_->lose_reply() ? std::nullopt : std::optional(busy)};
}

void Agents::mirror(PortId port, Mad request, Mad& reply) {
  Request asked(port, request);
  Request answered(port, reply);
  if ((answered.header().status & ~IB_SMP_DIRECTION) == mad_ok) state_->subnet.mirror(asked, answered);
}

void Agents::clear_counters() { state_->performance.clear_all(); }
Faults& Agents::faults() { return state_->faults; }
MadCounts& Agents::counts() { return state_->counts; }

}  // namespace ibshare::lab
