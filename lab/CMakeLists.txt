# The engine and the agents link only daemon/fabric, so that they can learn nothing except from MADs.
add_subdirectory(engine)
add_subdirectory(agents)
if(TARGET ibshare_control AND TARGET ibshare_apply AND TARGET ibshare_collect)
  add_subdirectory(runner)
  add_subdirectory(cli)
endif()
