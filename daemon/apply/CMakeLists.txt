ibshare_library(apply PUBLIC ibshare_mad)
