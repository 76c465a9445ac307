#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace ibshare::formats {

inline constexpr std::size_t mebibyte = std::size_t{1} << 20;

// A file's bytes, unchanged. Pipes work too. A file over the limit is refused.
Result<std::string> read_file(const std::filesystem::path& path, std::size_t max_bytes);

// Text as the parsers want it: UTF-8, no byte-order mark, every line ending in "\n". `file` is for messages.
Result<std::string> to_text(std::string bytes, const std::string& file);

// read_file(), then to_text().
Result<std::string> read_text_file(const std::filesystem::path& path, std::size_t max_bytes);

// Readers see the old content or the new, also after a power cut. A file that exists keeps its permissions,
// and a symbolic link to it stays a link.
Result<> write_file_atomically(const std::filesystem::path& path, std::string_view content,
                               unsigned new_file_mode = 0644);

}  // namespace ibshare::formats
