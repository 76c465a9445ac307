ibshare_library(fabric PUBLIC tl::expected fmt::fmt)
