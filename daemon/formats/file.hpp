#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace ibshare::formats {

inline constexpr std::size_t mebibyte = std::size_t{1} << 20;

// A file's bytes, unchanged. Pipes work too. A file over the limit is refused.
Result<std::string> read_file(const std::filesystem::path& path, std::size_t max_bytes);

// Readers see the old content or the new, also after a power cut. A file that exists keeps its permissions,
// and a symbolic link to it stays a link.
Result<> write_file_atomically(const std::filesystem::path& path, std::string_view content,
                               unsigned new_file_mode = 0644);
// Removes what a process that was killed in write_file_atomically() left beside the file.
void remove_unfinished_writes(const std::filesystem::path& path);

}  // namespace ibshare::formats
