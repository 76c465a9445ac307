find_program(FLATC flatc REQUIRED)
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
add_custom_command(OUTPUT "${generated}/messages_generated.h"
  COMMAND "${FLATC}" --cpp --scoped-enums -o "${generated}" "${CMAKE_CURRENT_SOURCE_DIR}/messages.fbs"
  DEPENDS messages.fbs)
add_custom_target(wire_schema DEPENDS "${generated}/messages_generated.h")
add_dependencies(generated_sources wire_schema)

ibshare_library(wire PUBLIC ibshare_fabric)
add_dependencies(ibshare_wire wire_schema)
target_include_directories(ibshare_wire SYSTEM PRIVATE "${generated}")
