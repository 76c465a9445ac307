ibshare_library(cli PUBLIC ibshare_plan ibshare_routing ibshare_policy ibshare_formats nlohmann_json::nlohmann_json
                    PRIVATE ibshare_discover PkgConfig::ibmad PkgConfig::smartcols Threads::Threads)

add_executable(ibshare main.cpp)
target_link_libraries(ibshare PRIVATE ibshare_cli CLI11::CLI11)
target_link_libraries(ibshare_cli PUBLIC ibshare_remote ibshare_wire ibshare_insight)
