#include "formats/file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

namespace ibshare::formats {
namespace {

using Stream = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

constexpr const char* unfinished_suffix = ".tmp-";

tl::unexpected<Error> system_failure(const std::filesystem::path& path, std::string_view verb) {
  const int code = errno;
  return fail({path.string()}, fmt::format("cannot {}: {}", verb, std::generic_category().message(code)),
              code == ENOSPC ? "free some space" : "check the path and its permissions");
}

bool write_and_close(Stream stream, std::string_view content, bool sync) {
  return stream && (content.empty() || std::fwrite(content.data(), content.size(), 1, stream.get()) == 1) &&
         std::fflush(stream.get()) == 0 && (!sync || fsync(fileno(stream.get())) == 0);
}

}  // namespace

Result<std::string> read_file(const std::filesystem::path& path, std::size_t max_bytes) {
  const auto too_large = [&] {
    return fail({path.string()},
                fmt::format("the file is larger than the limit of {:g} MiB",
                            static_cast<double>(max_bytes) / mebibyte),
                "check that it is the right file");
  };
  const Stream stream(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!stream) return system_failure(path, "read it");
  std::string bytes;
  std::error_code not_regular;
  if (const auto size = std::filesystem::file_size(path, not_regular); !not_regular) {
    if (size > max_bytes) return too_large();
    bytes.reserve(size);
  }
  std::array<char, 65536> buffer;
  while (const std::size_t count = std::fread(buffer.data(), 1, buffer.size(), stream.get())) {
    if (bytes.size() + count > max_bytes) return too_large();
    bytes.append(buffer.data(), count);
  }
  if (std::ferror(stream.get()) != 0) return system_failure(path, "read it");
  return bytes;
}

Result<> write_file_atomically(const std::filesystem::path& path, std::string_view content,
                               unsigned new_file_mode) {
  struct stat old {};
  const bool exists = stat(path.c_str(), &old) == 0;
  // Renaming over /dev/stdout or a pipe would destroy it.
  if (exists && !S_ISREG(old.st_mode)) {
    if (write_and_close(Stream(std::fopen(path.c_str(), "we"), std::fclose), content, false)) return {};
    return system_failure(path, "write it");
  }
  std::error_code unresolved;
  std::filesystem::path target = std::filesystem::canonical(path, unresolved);
  if (unresolved) target = path;

  std::string temporary = target.string() + unfinished_suffix + "XXXXXX";
  const int descriptor = mkostemp(temporary.data(), O_CLOEXEC);
  if (descriptor < 0) return system_failure(path, "write it");
  Stream stream(fdopen(descriptor, "w"), std::fclose);
  if (fchmod(descriptor, exists ? old.st_mode & 0777 : new_file_mode) != 0 ||
      !write_and_close(std::move(stream), content, true) ||
      std::rename(temporary.c_str(), target.c_str()) != 0) {
    auto failure = system_failure(path, "write it");
    unlink(temporary.c_str());
    return failure;
  }
  // The new name is durable only once the directory is. Some file systems cannot sync one.
  const Stream directory(std::fopen(target.has_parent_path() ? target.parent_path().c_str() : ".", "re"),
                         std::fclose);
  if (directory && fsync(fileno(directory.get())) != 0 && errno != EINVAL)
    return system_failure(path, "sync its directory");
  return {};
}

void remove_unfinished_writes(const std::filesystem::path& path) {
  const std::string prefix = path.filename().string() + unfinished_suffix;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(path.parent_path(), ignored)) {
    if (entry.path().filename().string().starts_with(prefix)) unlink(entry.path().c_str());
  }
}

}  // namespace ibshare::formats
