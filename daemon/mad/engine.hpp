#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "fabric/topology.hpp"
#include "mad/keys.hpp"
#include "mad/pace.hpp"
#include "mad/request.hpp"
#include "mad/transport.hpp"

namespace ibshare::mad {

// Totals since the engine was made.
struct Counts {
  std::uint64_t sent = 0;  // every MAD, retries included
  std::uint64_t sets = 0;  // of those
  std::uint64_t retries = 0;
  std::uint64_t timeouts = 0;  // attempts that got no reply
  std::uint64_t refused = 0;   // replies with an error status
  std::uint64_t stray = 0;     // replies that were late or matched no request
  std::uint64_t answered = 0;  // the other replies
};

// Sends requests with many outstanding, and hands each one's checked reply to its callback.
//
// Devices take turns, and one device's requests start in order. The reply to any attempt counts. A device
// that lets a request run out of retries is silent: its requests fail at once, and each run sends it one
// harmless Get that nobody waits for, until it answers again. Everything but cancel() belongs to one thread.
class Engine {
 public:
  using Callback = std::function<void(const Reply&)>;

  struct Run {
    // Called whenever the window has room, to submit more; false when there is no more. Bounds memory.
    std::function<bool()> feed;
    // The time that one device may take in this run before the rest of its requests are skipped. A request
    // that has had no reply for this long is skipped too, and the retries left go on as Gets that nobody
    // waits for.
    Duration patience = Duration::max();
  };

  // No Set leaves an engine that is `read_only`.
  explicit Engine(Transport& transport, Pace pace = {}, bool read_only = false);
  ~Engine();  // drains
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  // Different keys give silent devices a fresh start.
  void set_keys(Keys keys);
  // Learns which port has which LID, for per-port keys. Other links or addresses give silent devices a
  // fresh start. Collector, Prober and Writer call it themselves.
  void set_fabric(const Fabric& fabric);
  void forgive();

  // The callback runs exactly once, inside run(), and may submit more.
  void submit(Request request, Callback done);
  // Returns when every request has had its callback.
  void run(const Run& how);
  void run();
  // Waits for the MADs that are still on the wire. Do this before closing a transport.
  void drain();

  // From any thread: this run and later ones skip what is not yet sent, until resume().
  void cancel();
  void resume();
  [[nodiscard]] bool cancelled() const;

  [[nodiscard]] const Counts& counts() const;
  [[nodiscard]] const Keys& keys() const;
  [[nodiscard]] TimePoint now() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace ibshare::mad
