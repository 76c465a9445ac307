#pragma once

#include <string>
#include <string_view>

namespace ibshare::formats {

// Text that may have been copied from a terminal or a web page: without escape codes for colour, and with
// plain blanks for no-break and thin spaces. Lines keep their numbers. Most text has neither, and is not
// copied, so the original must outlive this.
class Pasted {
 public:
  explicit Pasted(std::string_view original);

  [[nodiscard]] std::string_view text() const { return done_ == 0 ? original_ : mended_; }
  // The first line that had a colour, or 0.
  [[nodiscard]] int coloured_line() const { return coloured_line_; }

 private:
  void replace(std::size_t at, std::size_t length, std::string_view with);

  std::string_view original_;
  std::string mended_;
  std::size_t done_ = 0;  // the bytes of the original that `mended_` stands for
  int coloured_line_ = 0;
};

}  // namespace ibshare::formats
