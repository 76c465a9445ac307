ibshare_library(api PUBLIC ibshare_insight PRIVATE prometheus-cpp::core)

# The daemon serves its own description.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS openapi.json)
file(READ openapi.json description)
file(CONFIGURE OUTPUT openapi.inc CONTENT "R\"json(@description@)json\"" @ONLY)
target_include_directories(ibshare_api PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
