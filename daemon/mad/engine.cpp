#include "mad/engine.hpp"

#include <algorithm>
#include <atomic>
#include <cassert>
#include <deque>
#include <list>
#include <unordered_map>
#include <utility>

#include "mad/header.hpp"

namespace ibshare::mad {

struct Agent;

struct Exchange {
  Request request;
  Engine::Callback done;  // empty for a scout
  Agent* agent = nullptr;
  int attempts = 0;
  std::uint64_t answers_before = 0;  // the agent's count at the first attempt
  std::uint32_t tid = 0;             // of the last attempt
  TimePoint first_sent{};
  TimePoint sent{};
  TimePoint deadline{};
  bool holds_smp_place = false;
  bool resting = false;  // after a busy reply, until its deadline
};

enum class Health : std::uint8_t {
  well,
  doubted,  // it outlasted a run's patience; runs that have one skip it, while scouts use up its retries
  silent,
};

// One class at one LID. A device may well ignore one class and answer the others.
struct Agent {
  Lid lid{};
  Class kind{};
  std::list<Exchange> queue;
  int outstanding = 0;
  std::uint64_t answers = 0;
  std::uint64_t run = 0;  // the run that `spent` and `answering` are about
  Duration spent{};
  bool answering = false;  // until then it gets one MAD at a time, so that a dead device holds one slot
  bool has_turn = false;
  Health health = Health::well;
  Request missed;        // while doubted: what its scouts ask
  int misses = 0;        // while doubted: its attempts without a reply
  bool scouted = false;  // a scout is queued or on the wire
  Duration slow{};       // its own timeout, for as long as its replies come late
  // Its last attempt without a reply, unless it has answered since.
  std::optional<std::pair<std::uint32_t, TimePoint>> unheard;
};

// On a link that loses MADs but is alive, a request gets this many times the usual attempts.
constexpr int lossy_link_factor = 3;
// The rate cap lets this much unused time be caught up, since a wait is never shorter than a millisecond.
constexpr Duration rate_burst = std::chrono::milliseconds(5);

// Each attempt needs its own TID, since the kernel refuses a repeat. These bits count the attempts, and the
// others name the request, so that the reply to any attempt counts.
constexpr int attempt_bits = 6;
constexpr std::uint32_t request_of(std::uint32_t tid) { return tid >> attempt_bits; }

// A switch takes longer to write a map for all of its inputs. OpenSM allows as much.
static Duration time_allowed(const Request& request, Duration timeout) {
  const bool wildcard = request.attribute == Attribute::sl2vl && request.modifier > 0xffff;
  return wildcard ? timeout * 5 / 2 : timeout;
}

static Attribute harmless_attribute(Class kind) {
  if (kind == Class::subnet) return Attribute::node_info;
  return kind == Class::performance ? Attribute::performance_class_info : Attribute::cc_class_info;
}

class Engine::State {
 public:
  State(Transport& link, Pace pace, bool read_only) : transport(link), pace_(pace), read_only_(read_only) {
    pace_.window = std::clamp(pace.window, 1, max_window);
    pace_.smp_window = std::max(pace.smp_window, 1);
    pace_.per_device = std::max(pace.per_device, 1);
    pace_.retries = std::max(pace.retries, 0);
    if (pace.max_rate > 0) send_gap_ = Duration(static_cast<std::int64_t>(1e9 / pace.max_rate));
  }

  void set_fabric(const Fabric& fabric) {
    std::vector<Guid> guids(raw(fabric.max_lid()) + 1U);
    std::vector<PortId> peers;
    for (const Port& port : fabric.ports()) {
      if (is_unicast(port.lid)) guids[raw(port.lid)] = port.guid;
      peers.push_back(port.peer);
    }
    if (guids != guid_by_lid_ || peers != peers_) forgive();
    guid_by_lid_ = std::move(guids);
    peers_ = std::move(peers);
  }

  void forgive() {
    for (auto& [id, agent] : agents_) {
      agent.health = Health::well;
      agent.unheard.reset();
    }
  }

  void submit(Request request, Callback done) {
    assert(done);
    const Class kind = class_of(request.attribute);
    Agent& agent = agents_[agent_id(kind, request.lid)];
    agent.lid = request.lid;
    agent.kind = kind;
    agent.queue.push_back({std::move(request), std::move(done), &agent});
    ++unfinished_;
    give_turn(agent);
  }

  void run(const Run& how) {
    ++run_;
    patience_ = how.patience;
    bool more = static_cast<bool>(how.feed);
    if (!wire_.empty()) catch_up();
    while (true) {
      send_what_fits();
      while (more && turns_.empty() && smp_turns_.empty() && has_room()) {
        more = how.feed();
        send_what_fits();
      }
      if (unfinished_ == 0 && !more) break;
      wait();
    }
    send_scouts();
  }

  void drain() {
    while (!wire_.empty()) wait();
  }

  Transport& transport;
  Keys keys;
  Counts counts;
  std::atomic<bool> cancelled = false;

 private:
  using Place = std::list<Exchange>::iterator;

  static std::uint32_t agent_id(Class kind, Lid lid) { return std::uint32_t{raw(kind)} << 16 | raw(lid); }

  [[nodiscard]] bool has_room() const { return std::ssize(wire_) < pace_.window; }

  // What goes to a device that has stopped answering fills no buffer, and would keep the others waiting.
  static bool needs_smp_place(const Agent& agent) { return agent.kind == Class::subnet && !agent.unheard; }

  // The line whose first agent may go now, if any.
  std::deque<Agent*>* open_line() {
    if (!has_room()) return nullptr;
    if (!smp_turns_.empty() && smps_ < pace_.smp_window) return &smp_turns_;
    return turns_.empty() ? nullptr : &turns_;
  }

  [[nodiscard]] int limit(const Agent& agent) const {
    return agent.run == run_ && agent.answering && agent.slow == Duration{} ? pace_.per_device : 1;
  }

  [[nodiscard]] bool shunned(const Agent& agent) const {
    return agent.health == Health::silent ||
           (agent.health == Health::doubted && patience_ != Duration::max());
  }

  void give_turn(Agent& agent) {
    if (agent.has_turn || agent.queue.empty()) return;
    if (!shunned(agent) && agent.outstanding >= limit(agent)) return;
    agent.has_turn = true;
    (needs_smp_place(agent) ? smp_turns_ : turns_).push_back(&agent);
  }

  void send_what_fits() {
    while (auto* line = open_line()) {
      Agent& agent = *line->front();
      if (agent.run != run_) {
        agent.run = run_;
        agent.spent = {};
        agent.answering = false;
      }
      const auto verdict = reason_not_to_send(agent.queue.front());
      const bool sending =
          !verdict && agent.outstanding < limit(agent) && (line == &smp_turns_ || !needs_smp_place(agent));
      const bool scouting =
          verdict && agent.health == Health::doubted && agent.outstanding == 0 && !cancelled;
      if ((sending || scouting) && !take_send_slot()) return;
      line->pop_front();
      agent.has_turn = false;
      if (verdict) {
        if (agent.health == Health::silent) want_scout(agent);
        finish(agent.queue, agent.queue.begin(), {.outcome = *verdict, .at = transport.now()});
        if (scouting) send_scout(agent);
      } else if (sending) {
        wire_.splice(wire_.end(), agent.queue, agent.queue.begin());
        transmit();
      }
      give_turn(agent);
    }
  }

  [[nodiscard]] std::optional<Outcome> reason_not_to_send(const Exchange& exchange) const {
    const Request& request = exchange.request;
    if (cancelled || (read_only_ && request.method == Method::set)) return Outcome::skipped;
    if (exchange.agent->health == Health::silent || !is_unicast(request.lid)) return Outcome::no_reply;
    if (shunned(*exchange.agent)) return Outcome::skipped;
    if (exchange.attempts == 0 && exchange.agent->spent > patience_) return Outcome::skipped;
    return std::nullopt;
  }

  // With `early`, a slot that is not yet due is taken, and the next one comes that much later.
  bool take_send_slot(Duration early = {}) {
    if (send_gap_ == Duration::zero()) return true;
    const TimePoint now = transport.now();
    if (next_send_ > now + early) return false;
    next_send_ = std::max(next_send_, now - rate_burst) + send_gap_;
    return true;
  }

  void set_deadline(Place place, TimePoint deadline) {
    place->deadline = deadline;
    auto next = wire_.end();
    while (next != wire_.begin() && (std::prev(next) == place || std::prev(next)->deadline > deadline))
      --next;
    wire_.splice(next, wire_, place);
  }

  // Sends the last exchange on the wire list.
  void transmit() {
    const auto place = std::prev(wire_.end());
    Exchange& exchange = *place;
    exchange.sent = transport.now();
    if (exchange.attempts++ == 0) {
      exchange.first_sent = exchange.sent;
      exchange.answers_before = exchange.agent->answers;
      exchange.tid = (++last_request_ << attempt_bits) & 0x7fff'ffffU;
    } else {
      ++counts.retries;
      ++exchange.tid;
    }
    const bool hurried = exchange.done && patience_ != Duration::max();
    set_deadline(place, exchange.sent + std::max(time_allowed(exchange.request, pace_.timeout),
                                                 hurried ? Duration{} : exchange.agent->slow));
    exchange.holds_smp_place = exchange.done && needs_smp_place(*exchange.agent);
    smps_ += exchange.holds_smp_place ? 1 : 0;
    ++exchange.agent->outstanding;
    if (!transport.send(encode(exchange.request, exchange.tid, key_for(*exchange.agent)))) {
      return missed(place);
    }
    ++counts.sent;
    counts.sets += exchange.request.method == Method::set ? 1 : 0;
  }

  [[nodiscard]] Key key_for(const Agent& agent) const {
    const Guid port = raw(agent.lid) < guid_by_lid_.size() ? guid_by_lid_[raw(agent.lid)] : Guid{};
    if (agent.kind == Class::subnet) return keys.m_key_of(port);
    return agent.kind == Class::congestion ? keys.cc_key_of(port) : Key{};
  }

  void want_scout(Agent& agent) {
    if (agent.scouted || !is_unicast(agent.lid)) return;
    agent.scouted = true;
    scouts_.push_back(&agent);
  }

  void end_outage() {
    for (Agent* agent : std::exchange(scouts_, {})) agent->scouted = false;
    forgive();
  }

  // Scouts outlive the run, so they may take only a quarter of the next one's window.
  void send_scouts() {
    while (!scouts_.empty() && !cancelled && std::ssize(wire_) < std::max(pace_.window / 4, 1) &&
           take_send_slot(send_gap_)) {
      Agent& agent = *scouts_.front();
      scouts_.pop_front();
      if (agent.outstanding == 0) send_scout(agent);
    }
  }

  // A device may answer the harmless Get and ignore the one that it missed.
  void send_scout(Agent& agent) {
    const bool repeat = agent.health == Health::doubted && agent.missed.method == Method::get;
    wire_.push_back({repeat ? agent.missed : Request{agent.lid, harmless_attribute(agent.kind)}, {}, &agent});
    transmit();
  }

  void wait() {
    TimePoint wake = wire_.empty() ? next_send_ : wire_.front().deadline;
    if (open_line() != nullptr) wake = std::min(wake, next_send_);
    if (const auto packet = transport.receive(wake)) accept(*packet);
    if (!wire_.empty() && wire_.front().deadline <= transport.now()) catch_up();
  }

  // Replies first: after a pause of our own, they have been waiting and are not late.
  void catch_up() {
    const TimePoint now = transport.now();
    while (!wire_.empty()) {
      const auto packet = transport.receive(now);
      if (!packet) break;
      accept(*packet);
    }
    while (!wire_.empty() && wire_.front().deadline <= now) missed(wire_.begin());
  }

  void accept(const Packet& packet) {
    const Header header = decode_header(packet);
    const auto place = std::ranges::find_if(
        wire_, [&](const Exchange& each) { return request_of(each.tid) == request_of(header.tid); });
    if (place == wire_.end() || header.attribute != place->request.attribute) {
      if (header.response) accept_stray(header, packet.lid);
      return;
    }
    const bool latest = header.tid == place->tid && !place->resting;
    // The kernel and ibsim hand back a request that they have given up on.
    if (!header.response) return latest ? missed(place) : void();
    // A reply from the local port's own agent may carry no source LID.
    const bool right_sender = packet.lid == place->request.lid || !is_unicast(packet.lid);
    if (!header.get_response || !right_sender || header.modifier != place->request.modifier ||
        (header.busy() && !latest)) {
      ++counts.stray;
      return;
    }
    const TimePoint now = transport.now();
    Agent& agent = *place->agent;
    const Duration took = now - (latest ? place->sent : place->first_sent);
    if (!latest || agent.slow != Duration{}) note_pace(agent, took);
    agent.unheard.reset();
    ++agent.answers;
    ++counts.answered;
    agent.answering = true;
    // So many devices do not die together: it was our own link, and scouts would take minutes to show it.
    if (agent.health != Health::well && std::ssize(scouts_) > pace_.window) end_outage();
    agent.health = Health::well;
    if (header.busy() && rest(place, now)) return;
    leave_wire(*place, now);
    Outcome outcome = header.status == 0 ? Outcome::ok : Outcome::refused;
    if (header.busy()) outcome = Outcome::busy;
    counts.refused += outcome == Outcome::refused ? 1 : 0;
    finish(wire_, place, {outcome, header.status, now, attribute_data(packet, header.attribute)});
    give_turn(agent);
  }

  // Every retry adds to a slow device's queue, so it is given time, and one request at once.
  void note_pace(Agent& agent, Duration took) const {
    agent.slow = took < pace_.timeout ? Duration{} : std::min(3 * took, longest_wait * pace_.timeout);
  }

  // Too late for its request, but it shows that the device is only slow. Counters that late are of no use.
  void accept_stray(const Header& header, Lid sender) {
    ++counts.stray;
    const auto found = agents_.find(agent_id(class_of(header.attribute), sender));
    if (found == agents_.end() || found->second.kind == Class::performance) return;
    Agent& agent = found->second;
    if (!agent.unheard || request_of(agent.unheard->first) != request_of(header.tid)) return;
    note_pace(agent, transport.now() - agent.unheard->second);
    if (agent.health == Health::silent) agent.health = Health::well;
  }

  // Holds a request back for twice as long each time, unless it has run out of retries or patience.
  bool rest(Place place, TimePoint now) {
    const TimePoint until = now + pace_.timeout / 16 * (1 << std::min(place->attempts, 4));
    if (!place->done || place->attempts > pace_.retries || until - place->first_sent > patience_)
      return false;
    place->resting = true;
    smps_ -= std::exchange(place->holds_smp_place, false) ? 1 : 0;
    set_deadline(place, until);
    return true;
  }

  void missed(Place place) {
    const TimePoint now = transport.now();
    Agent& agent = leave_wire(*place, now);
    if (std::exchange(place->resting, false)) return retry(place);
    ++counts.timeouts;
    if (!place->request.optional && agent.answers == place->answers_before)
      agent.unheard = {place->tid, place->first_sent};
    if (!place->done) return scout_missed(place);
    const bool optional = place->request.optional;
    const bool alive = agent.answers != place->answers_before;
    const int attempts = (pace_.retries + 1) * (alive && !optional ? lossy_link_factor : 1);
    const bool attempts_left = place->attempts < attempts;
    if (attempts_left && now - place->first_sent < patience_) return retry(place);
    if (!alive && !optional) {
      agent.health = attempts_left ? Health::doubted : Health::silent;
      agent.missed = place->request;
      agent.misses = place->attempts;
      want_scout(agent);
    }
    finish(wire_, place,
           {.outcome = attempts_left && !optional ? Outcome::skipped : Outcome::no_reply, .at = now});
    give_turn(agent);
  }

  void scout_missed(Place place) {
    Agent& agent = *place->agent;
    wire_.erase(place);
    if (agent.health == Health::doubted && ++agent.misses > pace_.retries) agent.health = Health::silent;
    give_turn(agent);
  }

  Agent& leave_wire(Exchange& exchange, TimePoint now) {
    Agent& agent = *exchange.agent;
    smps_ -= std::exchange(exchange.holds_smp_place, false) ? 1 : 0;
    --agent.outstanding;
    if (exchange.done) {
      agent.spent += (now - exchange.sent) / limit(agent);
    } else {
      agent.scouted = false;
    }
    return agent;
  }

  void retry(Place place) {
    Agent& agent = *place->agent;
    agent.queue.splice(agent.queue.begin(), wire_, place);
    give_turn(agent);
  }

  void finish(std::list<Exchange>& list, Place place, const Reply& reply) {
    const Callback done = std::move(place->done);
    list.erase(place);
    if (!done) return;
    --unfinished_;
    done(reply);
  }

  Pace pace_;
  bool read_only_;
  std::unordered_map<std::uint32_t, Agent> agents_;
  std::deque<Agent*> turns_;
  std::deque<Agent*> smp_turns_;  // these also need a place in the SMP window
  int smps_ = 0;
  std::deque<Agent*> scouts_;
  std::list<Exchange> wire_;  // in the order of their deadlines
  std::vector<Guid> guid_by_lid_;
  std::vector<PortId> peers_;
  std::size_t unfinished_ = 0;
  std::uint64_t run_ = 0;
  std::uint32_t last_request_ = 0;
  Duration patience_ = Duration::max();
  Duration send_gap_{};
  TimePoint next_send_ = TimePoint::min();
};

Engine::Engine(Transport& transport, Pace pace, bool read_only)
    : state_(std::make_unique<State>(transport, pace, read_only)) {}
Engine::~Engine() { drain(); }

void Engine::set_keys(Keys keys) {
  if (keys == state_->keys) return;
  state_->keys = std::move(keys);
  state_->forgive();
}
void Engine::set_fabric(const Fabric& fabric) { state_->set_fabric(fabric); }
void Engine::forgive() { state_->forgive(); }
void Engine::submit(Request request, Callback done) { state_->submit(std::move(request), std::move(done)); }
void Engine::run(const Run& how) { state_->run(how); }
void Engine::run() { state_->run({}); }
void Engine::drain() { state_->drain(); }
void Engine::cancel() { state_->cancelled = true; }
void Engine::resume() { state_->cancelled = false; }
bool Engine::cancelled() const { return state_->cancelled; }
const Counts& Engine::counts() const { return state_->counts; }
const Keys& Engine::keys() const { return state_->keys; }
TimePoint Engine::now() const { return state_->transport.now(); }

}  // namespace ibshare::mad
