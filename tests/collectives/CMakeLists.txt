add_executable(collectives main.cpp)
target_link_libraries(collectives PRIVATE ibshare_acceptance)
set_target_properties(collectives PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")

# No verdict is contradicted and no guarantee does worse than unmanaged, on drawn hardware.
add_test(NAME collectives.any COMMAND collectives any 2 4)
add_test(NAME collectives.limiters COMMAND collectives limiters 2 2)
set_tests_properties(collectives.any collectives.limiters PROPERTIES LABELS scenario)
