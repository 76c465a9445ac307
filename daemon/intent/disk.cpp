#include "intent/disk.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "formats/file.hpp"
#include "wire/socket.hpp"

namespace ibshare::intent {

bool Disk::has(const Path& path) const { return access(path.c_str(), F_OK) == 0 || errno != ENOENT; }

std::vector<std::string> Disk::list(const Path& directory) const {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end; entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  return names;
}

Result<std::string> Disk::read(const Path& path, std::size_t max_bytes) const {
  auto bytes = formats::read_file(path, max_bytes);
  if (!bytes && access(path.c_str(), R_OK) != 0) return refuse(bytes.error());
  return bytes;
}

Result<> Disk::write(const Path& path, std::string_view content) {
  return formats::write_file_atomically(path, content, 0640);
}

void Disk::rename(const Path& from, const Path& to) { (void)std::rename(from.c_str(), to.c_str()); }

void Disk::remove(const Path& path) { unlink(path.c_str()); }

Result<> Disk::make_directories(const Path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (!error) return {};
  return fail({path}, "cannot create: " + error.message(), "give ibshared a directory that it may write");
}

Result<Disk::Lock> Disk::lock(const Path& path) {
  wire::UniqueFd fd(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (fd && flock(fd.get(), LOCK_EX | LOCK_NB) == 0) return std::make_shared<wire::UniqueFd>(std::move(fd));
  if (fd && errno == EWOULDBLOCK) return nullptr;
  return fail({path}, "cannot lock: " + std::generic_category().message(errno),
              "let ibshared's user write to that directory");
}

}  // namespace ibshare::intent
