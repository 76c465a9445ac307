ibshare_test(fuzz ibshare_plan ibshare_routing)

# For scripts/fuzz.
if(IBSHARE_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer targets.cpp libfuzzer/entry.cpp)
  target_link_libraries(fuzzer PRIVATE ibshare_plan ibshare_routing -fsanitize=fuzzer)
endif()
