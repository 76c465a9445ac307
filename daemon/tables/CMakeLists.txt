ibshare_library(tables PUBLIC ibshare_formats)
