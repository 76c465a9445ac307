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
  std::optional<Error> error;            // from persist

  [[nodiscard]] bool in_sync() const { return unconfirmed.empty(); }
};

// One port of a dry run.
struct Change {
  PortId port{};
  std::vector<Part> parts;  // empty if the port could not be read
  std::size_t sets = 0;
};

// Brings devices to the desired settings: reads what it does not know, keeps what was there first, and writes
// only the difference. A switch port takes (ports + 3) Gets the first time, or 3 with optimised SL2VL.
class Writer {
 public:
  // `originals` are those that an earlier run persisted.
  explicit Writer(mad::Engine& engine, WriterOptions options = {}, Originals originals = {});
  ~Writer();
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  // The fabric must live until the next call. What is known carries over by GUID, and ports whose link
  // changed are invalidated. Nothing is desired until the next sync.
  void set_fabric(const Fabric& fabric, const Survey& survey);

  // Settings are indexed like the fabric, or empty. A confirmed port whose pointers are unchanged costs no
  // MAD.
  SyncReport sync(const Settings& settings);
  // What sync would write. Sends only Gets, and changes nothing that is desired.
  std::vector<Change> preview(const Settings& settings);
  // Reads back the next ports in turn, for about this many MADs, and repairs what has drifted from the last
  // sync. While it finds drift it reads on. A switch port's input ports take turns from round to round.
  SyncReport audit(std::size_t mads);

  // After a bounce: the next sync reads this link's ends again, and checks their switches and those switches'
  // adapters, which OpenSM rewrites too.
  void invalidate(PortId port);
  // The next sync reads a sample of this port's tables, and all of them if the sample has changed.
  void check(PortId port);
  // After a subnet manager's restart or failover: the next sync checks every port.
  void invalidate_all();

  // Puts the originals back on the ports that the fabric has, and desires nothing more. Originals are kept,
  // so that it can be repeated; call forget_originals() once it is in sync.
  SyncReport restore();
  [[nodiscard]] const Originals& originals() const;
  // Drops those of the ports that restore() has reached. The caller persists what is left.
  void forget_originals();
  // Adds those that another daemon persisted, as at a failover. They win over this writer's own.
  void adopt_originals(Originals&& originals);

  // Ports found drifted since the writer was made.
  [[nodiscard]] std::uint64_t drift_count() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace ibshare::apply
