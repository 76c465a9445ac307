#include "base/result.hpp"

namespace ibshare {

std::string Error::text() const {
  std::string out = where.file;
  if (!out.empty()) out += where.line > 0 ? ":" + std::to_string(where.line) + ": " : ": ";
  out += what;
  if (!remedy.empty()) out += "; " + remedy;
  return out;
}

}  // namespace ibshare
