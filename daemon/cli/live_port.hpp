#pragma once

#include <cstdint>

#include "formats/port_tables.hpp"
#include "mad/keys.hpp"
#include "mad/transport.hpp"

namespace ibshare::cli {

// Reads a port's arbitration tables, SL2VL and high limit with Gets only. A switch needs the port's number;
// an adapter is named by its LID alone.
Result<formats::TypedPort> read_live_port(mad::Transport& transport, const mad::Keys& keys, Lid lid,
                                          unsigned number);

}  // namespace ibshare::cli
