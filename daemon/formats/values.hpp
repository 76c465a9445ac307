#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "fabric/ids.hpp"
#include "fabric/units.hpp"

// Single values as people type them. Errors have no location: add one with at() or YamlNode::as().
namespace ibshare::formats {

// A finite decimal number. "010" is ten.
Result<double> parse_number(std::string_view text);
// Decimal, or hexadecimal after "0x".
Result<std::int64_t> parse_integer(std::string_view text, std::int64_t least, std::int64_t most);
// As OpenSM reads the numbers in its files: hexadecimal after "0x", octal after "0".
Result<std::uint64_t> parse_c_number(std::string_view text);
// true, false, yes, no, on or off.
Result<bool> parse_bool(std::string_view text);
// "20 Gb/s", "20Gbps", "500 Mbit/s". A bare number, and "GB/s", are refused as ambiguous.
Result<Gbps> parse_rate(std::string_view text);
// "30%" or "30 %" as 0.3; at most 100%.
Result<double> parse_percentage(std::string_view text);
// "20ms", "1.5 s", "10 us"; also ns, min and h. Only 0 needs no unit.
Result<Duration> parse_duration(std::string_view text);
// "0x0002c90300080e85", 16 bare digits, or groups between colons.
Result<Guid> parse_guid(std::string_view text);
// "4xEDR", "4x EDR", or "EDR" for 4x.
Result<LinkType> parse_link_type(std::string_view text);

// "20 ms", "1.5 us": for messages, to four digits.
std::string format_duration(Duration duration);

}  // namespace ibshare::formats
