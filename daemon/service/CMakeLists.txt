ibshare_library(service
  PUBLIC ibshare_wire ibshare_apply ibshare_discover ibshare_collect ibshare_insight ibshare_control ibshare_plan ibshare_policy
         nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE spdlog::spdlog prometheus-cpp::pull PkgConfig::systemd)

add_executable(ibshared main.cpp)
target_link_libraries(ibshared PRIVATE ibshare_service CLI11::CLI11)
