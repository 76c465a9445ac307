#pragma once

#include "cli/client.hpp"

namespace ibshare::cli {

inline const Option wait_option{"--wait", "",
                                "Return when every port has confirmed, or list those that have not"};
inline const Option timeout_option{"--timeout", "TIME",
                                   "Stop waiting after this long without progress (default 15s)"};

inline const Option condition_option{"--if-revision", "N",
                                     "Refuse if it has been changed since that revision"};

// From that option, to a request's fields.
Result<> add_condition(const Arguments& arguments, Json& fields);

// Asks for a change, prints the result as JSON or through `print`, and with `wait` follows it to the ports.
// Exit::no if some port has not confirmed, or a later change has undone this one first.
Result<Exit> make_change(const Arguments& arguments, const std::string& command, Json fields, bool wait,
                         const std::function<void(const Json&)>& print);

}  // namespace ibshare::cli
