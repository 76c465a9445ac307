ibshare_library(lab_cli PUBLIC ibshare_lab_live ibshare_lab_runner ibshare_cli)

add_executable(ibshare-lab main.cpp)
target_link_libraries(ibshare-lab PRIVATE ibshare_lab_cli CLI11::CLI11)
# Parsing flags is not worth the optimiser's time.
target_compile_options(ibshare-lab PRIVATE -O0)
