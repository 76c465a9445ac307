ibshare_library(lab_live PUBLIC ibshare_lab_runner PRIVATE opensm_headers nlohmann_json::nlohmann_json)
target_compile_definitions(ibshare_lab_live PRIVATE IBSHARE_INSTALLED_LIBDIR="${CMAKE_INSTALL_LIBDIR}")
