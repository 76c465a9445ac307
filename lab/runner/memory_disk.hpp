#pragma once

#include <functional>
#include <map>

#include "intent/disk.hpp"

namespace ibshare::lab {

// A disk for a daemon in virtual time. For one thread.
class MemoryDisk : public intent::Disk {
 public:
  [[nodiscard]] bool has(const Path& path) const override { return files.contains(path); }

  [[nodiscard]] std::vector<std::string> list(const Path& directory) const override {
    std::vector<std::string> names;
    for (const auto& [path, content] : files) {
      if (path.parent_path() == directory) names.push_back(path.filename());
    }
    return names;
  }

  [[nodiscard]] Result<std::string> read(const Path& path, std::size_t /*max_bytes*/) const override {
    if (!has(path)) return refuse({{path}, "cannot read it: No such file or directory"});
    return files.at(path);
  }

  Result<> write(const Path& path, std::string_view content) override {
    if (!may_change(path)) return fail({path}, "cannot write it: No space left on device", "free some space");
    files[path] = content;
    return {};
  }

  void rename(const Path& from, const Path& to) override {
    if (has(from) && may_change(from)) files[to] = std::move(files.extract(from).mapped());
  }

  void remove(const Path& path) override {
    if (has(path) && may_change(path)) files.erase(path);
  }

  Result<> make_directories(const Path& /*path*/) override { return {}; }

  Result<Lock> lock(const Path& path) override {
    if (!locks_[path].expired()) return nullptr;
    const Lock lock = std::make_shared<int>();
    locks_[path] = lock;
    return lock;
  }

  std::map<Path, std::string> files;
  // False makes that change fail.
  std::function<bool(const Path&)> may_change = [](const Path&) { return true; };

 private:
  std::map<Path, std::weak_ptr<void>> locks_;
};

}  // namespace ibshare::lab
