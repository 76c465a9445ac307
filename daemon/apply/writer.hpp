#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "apply/diff.hpp"
#include "apply/failure.hpp"
#include "apply/state.hpp"
#include "fabric/settings.hpp"
#include "fabric/subnet.hpp"
#include "mad/engine.hpp"

namespace ibshare::apply {

struct WriterOptions {
  bool observe = false;  // read, but never Set
  // Called with all originals whenever there are new ones, before any of those ports is written. If it
  // fails they are not written, and the next sync tries again.
  std::function<Result<>(const Originals&)> persist;
  // Called as ports finish, with the steps done and their total. It should be cheap.
  std::function<void(std::size_t done, std::size_t total)> progress;
  bool shared_state = false;   // another daemon may take turns with this one
  bool stock_manager = false;  // upstream OpenSM, which writes no rate limits
};

struct Unconfirmed {
  PortId port{};  // port 0 for a switch's congestion setting
  Failure why{};
  bool operator==(const Unconfirmed&) const = default;
};

struct SyncReport {
  std::size_t ports_written = 0;
  std::size_t sets = 0;                  // confirmed by their replies
  std::vector<Unconfirmed> unconfirmed;  // sorted; the next sync or audit tries them again
  std::vector<PortId> drifted;           // found changed by someone else, in this call
  std::vector<PortId> stranded;          // they keep congestion settings of ours that cannot be reached
  // These do less than their probe promised, and need another plan.
  std::vector<PortId> one_map;
  std::vector<PortId> cc_rejected;
  std::vector<PortId> limits_rejected;
  std::vector<PortId> limits_overwritten;  // by another writer, whose values stay
  std::vector<PortId> site_limited;        // they had rate limits before ours, which never exceed those
  std::vector<PortId> other_lanes;         // not written, since the lanes in operation have changed
  std::vector<PortId> remapped;            // their SL2VL maps were written
  bool new_originals = false;
  std::optional<Error> error;  // from persist

  // Takes in the report of a later call.
  void add(SyncReport later);
  [[nodiscard]] bool in_sync() const { return unconfirmed.empty(); }
};

// One port of a dry run.
struct Change {
  PortId port{};
  std::vector<Part> parts;  // empty if the port could not be read
  std::size_t sets = 0;
};

// Brings devices to the desired settings: reads what it does not know, keeps what was there first, and writes
// only the difference. A switch port takes (ports + 3) Gets the first time.
class Writer {
 public:
  // `originals` are those that an earlier run persisted.
  explicit Writer(mad::Engine& engine, WriterOptions options = {}, Originals originals = {});
  ~Writer();
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  // The fabric must live until the next call. What is known carries over by GUID, and ports whose link
  // changed are read again, with their switches and those switches' adapters, which OpenSM rewrites too.
  // Nothing is desired until the next sync.
  void set_fabric(const Fabric& fabric, const Survey& survey);

  // From now until the next fabric, these ports are read and written before any other is looked at.
  void put_first(const std::function<bool(PortId)>& urgent);

  // Settings are indexed like the fabric, or empty. A confirmed port whose pointers are unchanged costs no
  // MAD. What was written and is no longer wanted gets its original back, which is then forgotten.
  SyncReport sync(const Settings& settings);
  // What sync would write, rate limits apart. Sends only Gets, and changes nothing that is desired.
  std::vector<Change> preview(const Settings& settings);
  // Reads back the next ports in turn, for about this many MADs, and repairs what has drifted from the last
  // sync. With `read_on` it goes on while it finds drift. A switch port's input ports take turns from round
  // to round.
  SyncReport audit(std::size_t mads, bool read_on = true);

  // The subnet manager has written to this port: the next sync reads a sample of its tables, and all of them
  // if the sample has changed. What it finds is not drift.
  void check(PortId port);
  // The same where a sample would not do, since the manager's Sets may have crossed ours.
  void check_whole(PortId port);
  // After a subnet manager's restart or failover: the next sync checks every port.
  void invalidate_all();

  // A sync that wants nothing, and for which a stranded port is unconfirmed.
  SyncReport restore();
  [[nodiscard]] const Originals& originals() const;
  // Adds those that another daemon persisted, as at a failover. They win over this writer's own.
  void adopt_originals(Originals&& originals);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace ibshare::apply
