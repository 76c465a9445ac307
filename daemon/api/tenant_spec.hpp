#pragma once

#include "base/json.hpp"
#include "intent/intent.hpp"

// A tenant's keys as JSON: a policy's, and "expires_in_s". Only their shape is checked here; what they mean
// is for the policy's reader to say.
namespace ibshare::api {

// Returns the keys that the spec names. One that is null is named, and sets nothing.
Result<std::set<std::string>> read_spec(const ParsedJson& spec, Now now, intent::AddedTenant& tenant);
Result<> read_expiry(const ParsedJson& seconds, Now now, intent::AddedTenant& tenant);

// Without the expiry.
Json spec_json(const intent::AddedTenant& tenant);

}  // namespace ibshare::api
