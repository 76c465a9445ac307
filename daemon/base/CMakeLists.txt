ibshare_library(base PUBLIC tl::expected fmt::fmt nlohmann_json::nlohmann_json)
