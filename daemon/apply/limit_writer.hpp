#pragma once

#include "apply/writer.hpp"

namespace ibshare::apply {

// The writer's part for adapters' rate limiters. It stands apart, so that neither it nor a port's lanes can
// hold up the other. Every Set follows a Get: limits may change each period, and a blind Set would hide that
// a subnet manager writes them too.
class LimitWriter {
 public:
  // `persist` stores the originals. With `shared`, another daemon may take turns with this one.
  LimitWriter(mad::Engine& engine, Originals& originals, std::function<Result<>()> persist, bool shared)
      : engine_(engine), originals_(originals), persist_(std::move(persist)), shared_(shared) {}

  void set_fabric(const Fabric& fabric, const Survey& survey);
  void want(const Settings& settings);
  // The port is to be read again. Says whether that takes a MAD.
  bool doubt(PortId port);
  // The adapter may have restarted, so the loss of its limits so far says nothing of another writer.
  void excuse(PortId port);
  // The originals have been replaced.
  void start_over();
  // Says whether originals were forgotten, which is left for the caller to store.
  bool converge(SyncReport& report);

 private:
  struct Record {
    PortKey key;
    PortKey peer;
    bool offered = false;
    bool rejected = false;
    bool overwritten = false;
    bool proven = false;    // a Get has shown that it keeps a Set
    bool involved = false;  // limits are wanted, or the original is not yet back
    bool dirty = false;
    bool site_limit = false;  // the original is not unlimited
    std::uint8_t dropped_sets = 0;
    std::uint8_t rest_left = 0;
    Failure failure{};
    std::optional<TimePoint> last_reset;
    std::shared_ptr<const RateLimits> wanted;
    // What it was last seen to hold, and then every Set that it has not confirmed.
    std::vector<RateLimits> ours;
  };
  struct Task;

  void want(Record& record, std::shared_ptr<const RateLimits> limits);
  [[nodiscard]] bool returns(const Record& record) const;
  void each(std::vector<Task>& tasks, void (LimitWriter::*start)(Task&));
  void read(Task& task);
  std::optional<RateLimits> original_now(const Task& task);
  void save_originals(std::vector<Task>& tasks, SyncReport& report);
  void write(Task& task);
  bool conclude(const Task& task, SyncReport& report);

  mad::Engine& engine_;
  Originals& originals_;
  std::function<Result<>()> persist_;
  bool shared_;
  bool yielded_ = false;  // to another writer; until the next fabric
  bool lossy_ = false;    // a Get of this sync was lost, so a lost Set proves nothing
  const Fabric* fabric_ = nullptr;
  ByPort<Record> records_;
  std::vector<PortId> ports_;  // of hosts, with a link
};

}  // namespace ibshare::apply
