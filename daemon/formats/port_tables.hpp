#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "fabric/settings.hpp"
#include "formats/opensm_options.hpp"

// One port's arbitration as operators write it down.
namespace ibshare::formats {

inline constexpr std::size_t most_typed_entries = 256;

// A table as written, which a port may be unable to hold.
struct TypedTable {
  struct Entry {
    unsigned lane = 0;
    unsigned weight = 0;
  };
  std::vector<Entry> entries;
  Location where;
  bool is_default = false;  // OpenSM's own, so not the operator's mistake
};

// A port's tables as written, before tables::fit_to_port() cuts them to what it can hold.
struct TypedPort {
  TypedTable low;
  TypedTable high;
  std::optional<Sl2Vl> sl2vl;
  // Where the source says:
  std::optional<int> high_limit;
  std::optional<int> lanes;
  std::optional<int> low_entries;
  std::optional<int> high_entries;
  std::vector<Error> warnings;
  Location sl2vl_where;
};

// A lane, weight or limit, in C's notation as OpenSM reads it. `what` names it in the error.
Result<unsigned> parse_table_number(std::string_view text, unsigned most, std::string_view what);
// "0:64,1:128", as in opensm.conf.
Result<TypedTable> parse_vlarb(std::string_view text, const Location& where);
// "0,1,2,3". SLs past the end go to lane 0, as under OpenSM.
Result<Sl2Vl> parse_sl2vl(std::string_view text);
std::string format_vlarb(const VlArbTable& table);
std::string format_sl2vl(const Sl2Vl& map);

// What OpenSM would program, defaults included. `port_type` is "ca", "swe" or NVIDIA's "sw2sw".
Result<TypedPort> port_from_options(const OpensmOptions& options, std::string_view port_type,
                                    const std::string& file);

// The pasted output of `smpquery vlarb`, and optionally of `smpquery sl2vl` and `portinfo`, for one port.
Result<TypedPort> parse_smpquery(std::string_view text, const std::string& file);

}  // namespace ibshare::formats
