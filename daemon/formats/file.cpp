#include "formats/file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <optional>
#include <system_error>

namespace ibshare::formats {
namespace {

using Stream = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

tl::unexpected<Error> system_failure(const std::filesystem::path& path, std::string_view verb) {
  const int code = errno;
  return fail({path.string()}, fmt::format("cannot {}: {}", verb, std::generic_category().message(code)),
              code == ENOSPC ? "free some space" : "check the path and its permissions");
}

// What Windows PowerShell writes when output is redirected.
std::optional<std::string> from_utf16(std::string& bytes) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (converter == reinterpret_cast<iconv_t>(-1)) return std::nullopt;
  std::string text(bytes.size() * 3 / 2, '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  text.resize(text.size() - out_left);
  return in_left == 0 ? std::optional(std::move(text)) : std::nullopt;
}

// A terminal capture ends lines in CR CR LF, which is still one line.
void unify_line_ends(std::string& text) {
  std::size_t kept = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\r') {
      text[kept++] = text[i];
    } else if (text.compare(i, 2, "\r\n") != 0 && text.compare(i, 3, "\r\r\n") != 0) {
      text[kept++] = '\n';
    }
  }
  text.resize(kept);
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

Result<std::string> to_text(std::string bytes, const std::string& file) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff"))
    bytes = from_utf16(bytes).value_or(std::string(1, '\0'));
  if (bytes.find('\0') != std::string::npos) {
    return fail({file}, "this is not a text file in UTF-8", "unpack it, or save it as plain UTF-8 text");
  }
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.erase(0, 3);
  if (bytes.find('\r') != std::string::npos) unify_line_ends(bytes);
  return bytes;
}

Result<std::string> read_text_file(const std::filesystem::path& path, std::size_t max_bytes) {
  auto bytes = read_file(path, max_bytes);
  return bytes ? to_text(std::move(*bytes), path.string()) : bytes;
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

  std::string temporary = target.string() + ".tmp-XXXXXX";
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

}  // namespace ibshare::formats
