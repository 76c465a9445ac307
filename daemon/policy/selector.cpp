#include "policy/selector.hpp"

#include <algorithm>
#include <utility>

#include "formats/host_list.hpp"
#include "formats/text.hpp"
#include "formats/values.hpp"

namespace ibshare::policy {
namespace {

using formats::quote;

Result<Selector> parse_partition(std::string_view number) {
  IBSHARE_TRY(pkey, formats::parse_integer(number, 1, 0xffff));
  if (number.size() > 1 && number.starts_with('0') && !number.starts_with("0x")) {
    return fail({}, "the P_Key " + quote(number) + " may be decimal, octal or hexadecimal",
                "start it with 0x");
  }
  if (pkey == 0x8000) return fail({}, "0x8000 is not a valid P_Key", "write one from 0x0001 to 0x7fff");
  return PartitionSelector{static_cast<std::uint16_t>(pkey & 0x7fff)};
}

bool looks_like_guid(std::string_view text) {
  if (text.starts_with("0x")) return true;
  return text.find_first_not_of("0123456789abcdef:") == std::string_view::npos &&
         (text.size() == 16 || std::ranges::count(text, ':') >= 3);
}

// The host list ends at the first blank that is neither in brackets nor beside a comma.
std::size_t end_of_hosts(std::string_view text) {
  bool in_brackets = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '[' || text[i] == ']') in_brackets = text[i] == '[';
    if (text[i] != ' ' || in_brackets) continue;
    const std::size_t next = text.find_first_not_of(' ', i);
    if (text[i - 1] != ',' && text[next] != ',') return i;
    i = next - 1;
  }
  return text.size();
}

std::optional<std::string_view> named_switches(std::string_view text) {
  formats::Scanner scanner(text);
  if (!scanner.take("switch") || !(scanner.take(":") || scanner.take("="))) return std::nullopt;
  return scanner.rest();
}

Result<Selector> parse_hosts(std::string_view text) {
  const std::size_t end = end_of_hosts(text);
  HostSelector selector{.hosts = std::string(text.substr(0, end))};
  if (selector.hosts.find_first_of(":=") != std::string::npos) {
    return fail(
        {}, quote(text) + " is not a host list, a GUID, a partition or a switch",
        "write it like \"gpu[01-16] mlx5_0\", \"0x0002c90300080e85\", \"pkey:0x0a\" or \"switch:leaf3\"");
  }
  std::string_view adapters = formats::trim(text.substr(end));
  if (const std::size_t colon = adapters.rfind(':'); colon != std::string_view::npos) {
    IBSHARE_TRY(port, formats::parse_integer(adapters.substr(colon + 1), 1, 254));
    selector.port = static_cast<std::uint8_t>(port);
    adapters = adapters.substr(0, colon);
  }
  selector.adapters = adapters;
  IBSHARE_TRY(host_count, formats::count_host_list(selector.hosts));
  IBSHARE_TRY(adapter_count, formats::count_host_list(adapters.empty() ? "*" : adapters));
  if (adapter_count > 256)
    return fail({}, quote(adapters) + " names more than 256 adapters", "use a wildcard");
  selector.names = host_count * adapter_count;
  return selector;
}

}  // namespace

std::optional<std::string_view> named_tenant(std::string_view text) {
  formats::Scanner scanner(text);
  if (!scanner.take("tenant") || !(scanner.take(":") || scanner.take("="))) return std::nullopt;
  return scanner.rest();
}

std::vector<std::string_view> split_member(std::string_view text) {
  if (text.find(',') == std::string_view::npos || named_switches(text)) return {text};
  std::vector<std::string_view> members;
  std::size_t member = 0;
  std::size_t piece = 0;
  bool adapters = false;
  bool in_brackets = false;
  for (std::size_t i = 0; i <= text.size(); ++i) {
    if (i < text.size() && (text[i] == '[' || text[i] == ']')) in_brackets = text[i] == '[';
    if (i < text.size() && (text[i] != ',' || in_brackets)) continue;
    const std::string_view words = formats::trim(text.substr(piece, i - piece));
    if (end_of_hosts(words) < words.size() && std::exchange(adapters, true)) {
      members.push_back(formats::trim(text.substr(member, piece - 1 - member)));
      member = piece;
    }
    piece = i + 1;
  }
  members.push_back(formats::trim(text.substr(member)));
  return members;
}

Result<Selector> parse_selector(std::string_view text) {
  std::string member = formats::lower(formats::trim(text));
  std::ranges::replace(member, '\t', ' ');
  if (const auto switches = named_switches(member); switches && member.find('\n') == std::string::npos) {
    IBSHARE_TRY(count, formats::count_host_list(*switches));
    return SwitchSelector{std::string(*switches), count};
  }
  if (member.find('\n') != std::string::npos || member.find(" - ") != std::string::npos) {
    return fail({}, quote(text) + " runs several members together",
                "list each on a line of its own, after '- ', equally indented");
  }
  if (member.find("\xe2\x80") != std::string::npos) {
    return fail({}, quote(text) + " holds a typographic quote or dash", "retype it with plain \" and -");
  }
  if (formats::Scanner scanner(member); scanner.take("pkey") && (scanner.take(":") || scanner.take("="))) {
    return parse_partition(scanner.rest());
  }
  if (named_tenant(member))
    return fail({}, "only 'serves' may name a tenant", "list the ports, or nest one tenant in the other");
  if (!looks_like_guid(member)) return parse_hosts(member);
  IBSHARE_TRY(guid, formats::parse_guid(member));
  return guid;
}

}  // namespace ibshare::policy
