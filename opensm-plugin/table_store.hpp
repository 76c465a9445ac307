#pragma once

#include <filesystem>
#include <memory>
#include <mutex>

#include "wire/messages.hpp"

namespace ibshare::plugin {

// The daemon's last tables, with a copy on disk for an OpenSM that restarts while the daemon is down.
// The copy is one Tables frame, so it carries the protocol's version.
class TableStore {
 public:
  explicit TableStore(std::filesystem::path file) : file_(std::move(file)) {}

  // No copy is no error. After an error there are no tables. Clears away what a killed OpenSM was writing.
  Result<> load();
  // The tables take effect even if they cannot be stored. Empty ones remove the copy.
  Result<> replace(wire::Tables tables);

  // For any thread, and never waits for the disk. Never null.
  [[nodiscard]] std::shared_ptr<const wire::Tables> current() const;

 private:
  void publish(wire::Tables tables);

  std::filesystem::path file_;
  bool stored_ = false;
  mutable std::mutex mutex_;
  std::shared_ptr<const wire::Tables> current_ = std::make_shared<wire::Tables>();
};

}  // namespace ibshare::plugin
