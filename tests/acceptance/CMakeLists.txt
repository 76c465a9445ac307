ibshare_library(acceptance PUBLIC ibshare_lab_runner ibshare_test_support)
add_executable(survey main.cpp)
target_link_libraries(survey PRIVATE ibshare_acceptance)
set_target_properties(survey PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")

foreach(shape IN ITEMS trunk incast fat-tree)
  add_test(NAME random.${shape} COMMAND survey ${shape} 1 2)
  set_tests_properties(random.${shape} PROPERTIES LABELS scenario)
endforeach()

file(GLOB scenarios CONFIGURE_DEPENDS ../scenarios/*.yaml ../scenarios/control/*.yaml)
foreach(file IN LISTS scenarios)
  get_filename_component(name "${file}" NAME_WE)
  add_test(NAME scenario.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run_scenario.sh" "${PROJECT_BINARY_DIR}" "${file}" 0)
  set_tests_properties(scenario.${name} PROPERTIES LABELS scenario SKIP_RETURN_CODE 77)
endforeach()

# The expectations must be hard enough that an unmanaged fabric misses them.
foreach(name IN ITEMS weights-lanes weights-cc real-cluster)
  add_test(NAME unmanaged.${name}
           COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run_scenario.sh" "${PROJECT_BINARY_DIR}"
                   "${CMAKE_CURRENT_SOURCE_DIR}/../scenarios/${name}.yaml" 1 --control none)
  set_tests_properties(unmanaged.${name} PROPERTIES LABELS scenario SKIP_RETURN_CODE 77)
endforeach()

add_test(NAME bursts.cc COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/bursts.sh" "${PROJECT_BINARY_DIR}" "{lanes: 1, cc: true}"
                                2/6 8/24 25/75)
add_test(NAME bursts.limiters COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/bursts.sh" "${PROJECT_BINARY_DIR}"
                                      "{lanes: 2, cc: false, rate_limiters: true}" 2/2 3/9 8/24 25/75)
set_tests_properties(bursts.cc bursts.limiters PROPERTIES LABELS scenario)

foreach(lanes IN ITEMS 2 4)
  foreach(adaptive IN ITEMS false true)
    add_test(NAME storage.${lanes}-vls.adaptive-${adaptive}
             COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/storage.sh" "${PROJECT_BINARY_DIR}"
                     "{lanes: ${lanes}, cc: false, adaptive_routing: ${adaptive}}")
    set_tests_properties(storage.${lanes}-vls.adaptive-${adaptive} PROPERTIES LABELS scenario)
  endforeach()
endforeach()
