ibshare_library(remote PUBLIC ibshare_formats PRIVATE PkgConfig::curl)
