# Built by scripts/bench, or with `--target benchmarks`. No test runs them.
find_package(benchmark REQUIRED)

file(GLOB cases CONFIGURE_DEPENDS *_bench.cpp)
add_executable(ibshare-benchmarks EXCLUDE_FROM_ALL ${cases})
target_link_libraries(ibshare-benchmarks PRIVATE ibshare_test_support ibshare_lab_runner ibshare_routing ibshare_fake_devices benchmark::benchmark_main)

add_executable(bench-helper EXCLUDE_FROM_ALL helper.cpp)
target_link_libraries(bench-helper PRIVATE ibshare_discover ibshare_apply ibshare_formats PkgConfig::ibumad)

set(preloads mad_tap optimised_sl2vl)
foreach(name IN LISTS preloads)
  add_library(${name} MODULE EXCLUDE_FROM_ALL ${name}.c)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS} PkgConfig::ibumad)
endforeach()

set_target_properties(ibshare-benchmarks bench-helper ${preloads} PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin"
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
add_custom_target(benchmarks DEPENDS ibshare-benchmarks bench-helper ${preloads})
