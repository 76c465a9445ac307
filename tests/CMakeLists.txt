find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

add_custom_target(unit_tests)

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS lists)
  get_filename_component(folder "${list}" DIRECTORY)
  add_subdirectory("${folder}")
endforeach()

# End-to-end tests are shell scripts that take the build directory. Exit code 77 skips.
file(GLOB scripts CONFIGURE_DEPENDS e2e/*_test.sh)
foreach(script IN LISTS scripts)
  get_filename_component(name "${script}" NAME_WE)
  add_test(NAME e2e.${name} COMMAND "${script}" "${PROJECT_BINARY_DIR}")
  set_tests_properties(e2e.${name} PROPERTIES LABELS e2e SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()
