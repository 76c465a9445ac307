# Everything that does not touch OpenSM's structures, so that it can be tested without OpenSM.
add_library(ibshare_plugin STATIC counter_feed.cpp connection.cpp daemon_link.cpp snapshot_builder.cpp table_store.cpp)
target_link_libraries(ibshare_plugin PUBLIC ibshare_wire ibshare_collect Threads::Threads
                      PRIVATE ibshare_formats)

add_library(ibshare_osm MODULE opensm.c entry.cpp)
target_link_libraries(ibshare_osm PRIVATE ibshare_plugin opensm_headers)
set_target_properties(ibshare_osm PROPERTIES LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
# nodelete: OpenSM unloads plugins before it exits, and the C++ runtime may still point into this one.
target_link_options(ibshare_osm PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
                    LINKER:--as-needed LINKER:-z,nodelete LINKER:-z,now)
