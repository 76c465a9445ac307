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
  std::uint32_t tid = 0;
  TimePoint first_sent{};
  TimePoint sent{};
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
};

// On a link that loses MADs but is alive, a request gets this many times the usual attempts.
constexpr int lossy_link_factor = 3;
// The rate cap lets this much unused time be caught up, since a wait is never shorter than a millisecond.
constexpr Duration rate_burst = std::chrono::milliseconds(5);

static Attribute harmless_attribute(Class kind) {
  if (kind == Class::subnet) return Attribute::node_info;
  return kind == Class::performance ? Attribute::performance_class_info : Attribute::cc_class_info;
}

class Engine::State {
 public:
  State(Transport& link, Pace pace, bool read_only) : transport(link), pace_(pace), read_only_(read_only) {
    pace_.window = std::clamp(pace.window, 1, max_window);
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
    for (auto& [id, agent] : agents_) agent.health = Health::well;
  }

  void submit(Request request, Callback done) {
    assert(done);
    const Class kind = class_of(request.attribute);
    Agent& agent = agents_[std::uint32_t{raw(kind)} << 16 | raw(request.lid)];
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
      while (more && turns_.empty() && has_room()) {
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

  [[nodiscard]] bool has_room() const { return std::ssize(wire_) < pace_.window; }

  [[nodiscard]] int limit(const Agent& agent) const {
    return agent.run == run_ && agent.answering ? pace_.per_device : 1;
  }

  [[nodiscard]] bool shunned(const Agent& agent) const {
    return agent.health == Health::silent ||
           (agent.health == Health::doubted && patience_ != Duration::max());
  }

  void give_turn(Agent& agent) {
    if (agent.has_turn || agent.queue.empty()) return;
    if (!shunned(agent) && agent.outstanding >= limit(agent)) return;
    agent.has_turn = true;
    turns_.push_back(&agent);
  }

  void send_what_fits() {
    while (!turns_.empty() && has_room()) {
      Agent& agent = *turns_.front();
      if (agent.run != run_) {
        agent.run = run_;
        agent.spent = {};
        agent.answering = false;
      }
      const auto verdict = reason_not_to_send(agent.queue.front());
      const bool sending = !verdict && agent.outstanding < limit(agent);
      const bool scouting =
          verdict && agent.health == Health::doubted && agent.outstanding == 0 && !cancelled;
      if ((sending || scouting) && !take_send_slot()) return;
      turns_.pop_front();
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

  // Sends the last exchange on the wire list. Each attempt has its own TID: the kernel refuses a repeat.
  void transmit() {
    Exchange& exchange = wire_.back();
    exchange.sent = transport.now();
    if (exchange.attempts++ == 0) {
      exchange.first_sent = exchange.sent;
      exchange.answers_before = exchange.agent->answers;
    } else {
      ++counts.retries;
    }
    exchange.tid = ++last_tid_;
    ++exchange.agent->outstanding;
    if (!transport.send(encode(exchange.request, exchange.tid, key_for(*exchange.agent)))) {
      return missed(std::prev(wire_.end()));
    }
    ++counts.sent;
    counts.sets += exchange.request.method == Method::set ? 1 : 0;
  }

  [[nodiscard]] Key key_for(const Agent& agent) const {
    if (agent.kind != Class::subnet) return agent.kind == Class::congestion ? keys.cc_key : Key{};
    return raw(agent.lid) < guid_by_lid_.size() ? keys.m_key_of(guid_by_lid_[raw(agent.lid)]) : keys.m_key;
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
    TimePoint wake = wire_.empty() ? next_send_ : wire_.front().sent + pace_.timeout;
    if (!turns_.empty() && has_room()) wake = std::min(wake, next_send_);
    if (const auto packet = transport.receive(wake)) accept(*packet);
    if (!wire_.empty() && wire_.front().sent + pace_.timeout <= transport.now()) catch_up();
  }

  // Replies first: after a pause of our own, they have been waiting and are not late.
  void catch_up() {
    const TimePoint now = transport.now();
    while (!wire_.empty()) {
      const auto packet = transport.receive(now);
      if (!packet) break;
      accept(*packet);
    }
    while (!wire_.empty() && wire_.front().sent + pace_.timeout <= now) missed(wire_.begin());
  }

  void accept(const Packet& packet) {
    const Header header = decode_header(packet);
    const auto place = std::ranges::find(wire_, header.tid, &Exchange::tid);
    if (place == wire_.end() || header.attribute != place->request.attribute) {
      ++counts.stray;
      return;
    }
    // The kernel and ibsim hand back a request that they have given up on.
    if (!header.response) return missed(place);
    // A reply from the local port's own agent may carry no source LID.
    const bool right_sender = packet.lid == place->request.lid || !is_unicast(packet.lid);
    if (!header.get_response || !right_sender || header.modifier != place->request.modifier) {
      ++counts.stray;
      return;
    }
    const TimePoint now = transport.now();
    Agent& agent = leave_wire(*place, now);
    ++agent.answers;
    ++counts.answered;
    agent.answering = true;
    // So many devices do not die together: it was our own link, and scouts would take minutes to show it.
    if (agent.health != Health::well && std::ssize(scouts_) > pace_.window) end_outage();
    agent.health = Health::well;
    if (header.busy() && place->done && place->attempts <= pace_.retries) return retry(place);
    counts.refused += header.status != 0 ? 1 : 0;
    finish(wire_, place,
           {header.status == 0 ? Outcome::ok : Outcome::refused, header.status, now,
            attribute_data(packet, header.attribute)});
    give_turn(agent);
  }

  void missed(Place place) {
    const TimePoint now = transport.now();
    Agent& agent = leave_wire(*place, now);
    ++counts.timeouts;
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

  Agent& leave_wire(const Exchange& exchange, TimePoint now) const {
    Agent& agent = *exchange.agent;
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
  std::deque<Agent*> scouts_;
  std::list<Exchange> wire_;  // in the order sent, which is also that of the deadlines
  std::vector<Guid> guid_by_lid_;
  std::vector<PortId> peers_;
  std::size_t unfinished_ = 0;
  std::uint64_t run_ = 0;
  std::uint32_t last_tid_ = 0;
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
