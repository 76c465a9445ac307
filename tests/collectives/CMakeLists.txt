add_executable(collectives main.cpp)
target_link_libraries(collectives PRIVATE ibshare_acceptance)
set_target_properties(collectives PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
