#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/result.hpp"

namespace ibshare::intent {

// The file system, as far as the daemon uses it. The lab overrides it with one in memory. For any thread.
class Disk {
 public:
  using Path = std::filesystem::path;
  // Holds a lock until its last copy goes.
  using Lock = std::shared_ptr<void>;

  virtual ~Disk() = default;

  // Also true if there is no telling.
  [[nodiscard]] virtual bool has(const Path& path) const;
  [[nodiscard]] virtual std::vector<std::string> list(const Path& directory) const;
  // A file that is there but not for us to read is a refusal.
  [[nodiscard]] virtual Result<std::string> read(const Path& path, std::size_t max_bytes) const;
  // Replaces the file whole, so that a crash or a full disk leaves the old one.
  virtual Result<> write(const Path& path, std::string_view content);
  virtual void rename(const Path& from, const Path& to);
  virtual void remove(const Path& path);
  virtual Result<> make_directories(const Path& path);
  // Null if another process has it.
  virtual Result<Lock> lock(const Path& path);
};

}  // namespace ibshare::intent
