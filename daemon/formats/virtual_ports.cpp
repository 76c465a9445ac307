#include "formats/virtual_ports.hpp"

#include "formats/pasted.hpp"
#include "formats/sections.hpp"

namespace ibshare::formats {

Result<VirtualPorts> parse_virtual_ports(std::string_view text, const std::string& file) {
  VirtualPorts ports;
  const auto add = [&](const SectionRow& row) -> Result<> {
    IBSHARE_TRY(physical, row.guid(0));
    IBSHARE_TRY(own, row.guid(1));
    // The first virtual port is the physical one, and a function that is not set up has no GUID.
    if (own == physical || own == 0) return {};
    ports[Guid{own}] = Guid{physical};
    if (const auto node = row.known(2)) ports.try_emplace(Guid{*node}, Guid{physical});
    return {};
  };
  IBSHARE_CHECK(
      read_section(Pasted(text).text(), file, "VPORTS", {"PortGUID", "VPortGUID", "VNodeGUID"}, 2, add));
  return ports;
}

}  // namespace ibshare::formats
