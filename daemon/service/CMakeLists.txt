ibshare_library(service PUBLIC ibshare_https PRIVATE spdlog::spdlog PkgConfig::systemd)

add_executable(ibshared main.cpp)
target_link_libraries(ibshared PRIVATE ibshare_service CLI11::CLI11)
