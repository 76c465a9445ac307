ibshare_library(fabric PUBLIC ibshare_base)
