# The engine and the agents link only daemon/fabric, so that they can learn nothing except from MADs.
add_subdirectory(engine)
add_subdirectory(agents)
add_subdirectory(runner)
add_subdirectory(live)
add_subdirectory(cli)
