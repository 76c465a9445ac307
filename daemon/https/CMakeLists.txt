ibshare_library(https PUBLIC ibshare_api Threads::Threads PRIVATE PkgConfig::microhttpd PkgConfig::gnutls)
