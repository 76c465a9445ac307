ibshare_library(collect PUBLIC ibshare_mad)
