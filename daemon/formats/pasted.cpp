#include "formats/pasted.hpp"

#include <algorithm>

#include "formats/text.hpp"

namespace ibshare::formats {
namespace {

// The bytes of ESC [ 1;31 m, or of the ESC [ K that grep puts after it, or 0.
std::size_t leading_colour(std::string_view text) {
  if (!text.starts_with("\x1b[")) return 0;
  const std::size_t end = text.find_first_not_of("0123456789;", 2);
  return end != std::string_view::npos && (text[end] == 'm' || text[end] == 'K') ? end + 1 : 0;
}

}  // namespace

Pasted::Pasted(std::string_view original) : original_(original) {
  for (std::size_t at = 0; at < original.size(); ++at) {
    if (original[at] != '\x1b' && (original[at] & 0x80) == 0) continue;
    if (const std::size_t space = leading_space(original.substr(at)); space > 0) {
      replace(at, space, " ");
    } else if (const std::size_t colour = leading_colour(original.substr(at)); colour > 0) {
      if (coloured_line_ == 0)
        coloured_line_ = 1 + static_cast<int>(std::ranges::count(original.substr(0, at), '\n'));
      replace(at, colour, "");
    }
  }
  if (done_ > 0) mended_ += original.substr(done_);
}

void Pasted::replace(std::size_t at, std::size_t length, std::string_view with) {
  mended_.append(original_.substr(done_, at - done_)).append(with);
  done_ = at + length;
}

}  // namespace ibshare::formats
