#include "opensm-plugin/table_store.hpp"

#include "formats/file.hpp"

namespace ibshare::plugin {

Result<> TableStore::load() {
  formats::remove_unfinished_writes(file_);
  std::error_code ignored;
  if (!std::filesystem::exists(file_, ignored)) return {};
  const auto bytes = formats::read_file(file_, wire::max_daemon_frame_bytes);
  if (!bytes) return fail(bytes.error());
  auto message = wire::decode(*bytes);
  auto* tables = message ? std::get_if<wire::Tables>(&*message) : nullptr;
  if (tables == nullptr) {
    return fail({file_}, message ? "holds no tables" : message.error().what,
                "OpenSM's own tables hold until ibshared connects");
  }
  // Anything may have happened to the ports since.
  tables->confirmed = false;
  publish(std::move(*tables));
  stored_ = true;
  return {};
}

Result<> TableStore::replace(wire::Tables tables) {
  const auto previous = current();
  stored_ = stored_ && previous->lanes == tables.lanes && previous->ports == tables.ports &&
            previous->paths == tables.paths;
  publish(std::move(tables));
  if (stored_) return {};

  const auto now = current();
  Result<> written;
  if (!now->empty()) written = formats::write_file_atomically(file_, wire::encode(*now));
  // An old copy would put an old policy back, which is worse than none.
  std::error_code error;
  if (now->empty() || !written) std::filesystem::remove(file_, error);
  if (error && written) return fail({file_}, "cannot remove: " + error.message(), "remove it by hand");
  stored_ = written.has_value();
  return written;
}

std::shared_ptr<const wire::Tables> TableStore::current() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

void TableStore::publish(wire::Tables tables) {
  auto next = std::make_shared<const wire::Tables>(std::move(tables));
  const std::lock_guard lock(mutex_);
  current_.swap(next);
}

}  // namespace ibshare::plugin
