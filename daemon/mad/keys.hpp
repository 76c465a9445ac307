#pragma once

#include <cstdint>
#include <filesystem>
#include <unordered_map>

#include "base/result.hpp"
#include "fabric/ids.hpp"

namespace ibshare::mad {

// A secret. It has no formatter, and no error message quotes a key file's text.
enum class Key : std::uint64_t {};

struct Keys {
  Key m_key{};                                  // for ports that m_key_by_port does not list
  std::unordered_map<Guid, Key> m_key_by_port;  // by port GUID; a switch's is that of port 0
  Key cc_key{};
  std::unordered_map<Guid, Key> cc_key_by_port;
  std::filesystem::path manager_cache;  // the directory of guid2mkey, if its keys differ from port to port

  [[nodiscard]] Key m_key_of(Guid port) const;
  [[nodiscard]] Key cc_key_of(Guid port) const;
  bool operator==(const Keys&) const = default;
};

// An empty path means no such key.
struct KeyFiles {
  std::filesystem::path m_key;       // one number, decimal or 0x; # starts a comment
  std::filesystem::path guid2mkey;   // OpenSM's cache: a port GUID and its key on each line
  std::filesystem::path cc_key;      // as m_key
  std::filesystem::path guid2cckey;  // as guid2mkey
};

// What may pass, such as a file that is not there yet, is a refusal.
Result<Keys> read_keys(const KeyFiles& files);

}  // namespace ibshare::mad
