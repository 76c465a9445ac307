ibshare_library(service PUBLIC ibshare_api Threads::Threads
                        PRIVATE spdlog::spdlog PkgConfig::microhttpd PkgConfig::gnutls PkgConfig::systemd)

add_executable(ibshared main.cpp)
target_link_libraries(ibshared PRIVATE ibshare_service CLI11::CLI11)
