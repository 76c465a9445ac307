# ibshare_library(NAME [PUBLIC deps...] [PRIVATE deps...])
# Makes ibshare_NAME from every source in the current folder except main.cpp.
function(ibshare_library name)
  cmake_parse_arguments(ARG "" "" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp *.c)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(ibshare_${name} STATIC ${sources})
  target_include_directories(ibshare_${name} PUBLIC "${PROJECT_SOURCE_DIR}/daemon" "${PROJECT_SOURCE_DIR}")
  target_compile_definitions(ibshare_${name} PUBLIC IBSHARE_VERSION="${PROJECT_VERSION}")
  target_link_libraries(ibshare_${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()

# ibshare_test(NAME deps...)
# Makes NAME_test from every source in the current folder, and registers its cases with the label "unit".
# ctest fixes the property tests' seed, so that a run can be repeated; run the binary itself for fresh cases.
function(ibshare_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE ${ARGN} ibshare_test_support)
  # Optimising test bodies doubles the build and saves no run time.
  target_compile_options(${name}_test PRIVATE -O0)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
  gtest_discover_tests(${name}_test TEST_PREFIX "${name}." DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES LABELS unit TIMEOUT 600 ENVIRONMENT RC_PARAMS=seed=1)
  add_dependencies(unit_tests ${name}_test)
endfunction()

# Generated headers, which clang-tidy needs without a full build.
add_custom_target(generated_sources)
