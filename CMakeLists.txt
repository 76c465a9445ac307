cmake_minimum_required(VERSION 3.22)
project(ibshare VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Weighted bandwidth sharing for InfiniBand tenants")

option(IBSHARE_OPENSM "Build what needs OpenSM's headers: the plugin, the lab and the tests" ON)
option(IBSHARE_TESTS "Build the tests" ON)
option(IBSHARE_WERROR "Treat warnings as errors" OFF)
set(IBSHARE_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")

include(GNUInstallDirs)
include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

# Each folder depends only on those before it.
foreach(folder IN ITEMS
    daemon/base daemon/fabric daemon/formats daemon/policy daemon/tables daemon/routing daemon/plan
    daemon/estimate daemon/control daemon/mad daemon/discover daemon/collect daemon/apply daemon/wire
    daemon/intent daemon/usage daemon/runner daemon/reconcile daemon/insight daemon/api daemon/https
    daemon/service daemon/remote daemon/cli)
  add_subdirectory(${folder})
endforeach()
if(IBSHARE_OPENSM)
  add_subdirectory(opensm-plugin)
  add_subdirectory(lab)
endif()
add_subdirectory(packaging)

if(IBSHARE_OPENSM AND IBSHARE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
