# `cpack --config build/CPackConfig.cmake` makes the packages. The files installed here go into packages only.
set(IBSHARE_MAINTAINER "IBShare contributors <maintainers@ibshare.invalid>" CACHE STRING "The packages' Maintainer field")

# Only a package manager may write to /etc, since only it keeps an operator's edits.
install(FILES ../config/ibshared.yaml DESTINATION /etc/ibshare COMPONENT ibshare EXCLUDE_FROM_ALL)
install(FILES debian/plugin.lintian-overrides DESTINATION share/lintian/overrides RENAME ibshare-opensm-plugin
        COMPONENT ibshare-opensm-plugin EXCLUDE_FROM_ALL)

string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)
configure_file(debian/changelog.in changelog @ONLY)
execute_process(COMMAND gzip -9n INPUT_FILE "${generated}/changelog" OUTPUT_FILE "${generated}/changelog.gz"
                COMMAND_ERROR_IS_FATAL ANY)
foreach(package IN LISTS packages)
  install(FILES ../LICENSE DESTINATION "${documents}/${package}" RENAME copyright COMPONENT ${package})
  install(FILES "${generated}/changelog.gz" DESTINATION "${documents}/${package}" COMPONENT ${package}
          EXCLUDE_FROM_ALL)
  string(TOUPPER ${package} key)
  set(CPACK_DEBIAN_${key}_PACKAGE_NAME ${package})
endforeach()

# OpenSM loads only a plugin that was built for its own version, and says so only in its log.
if(IBSHARE_OPENSM)
  file(STRINGS "${OPENSM_INCLUDE_DIR}/opensm/osm_version.h" line REGEX "define[ \t]+OSM_VERSION")
  string(REGEX MATCH "[0-9]+(\\.[0-9]+)+" opensm_version "${line}")
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_COMPONENTS_ALL ${packages})
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}/packages")
set(CPACK_PACKAGE_CONTACT "${IBSHARE_MAINTAINER}")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SOURCE ibshare)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_IBSHARE_DESCRIPTION
"The daemon ibshared enforces tenants' weights, guarantees and caps with
virtual lanes and congestion control. The command ibshare shows and changes
its policy, and plans from files.")
set(CPACK_DEBIAN_IBSHARE_PACKAGE_DEPENDS "systemd | systemd-standalone-sysusers | systemd-sysusers")
set(CPACK_DEBIAN_IBSHARE_PACKAGE_SUGGESTS "ibshare-opensm-plugin, ibshare-lab, jq, perftest")
set(CPACK_DEBIAN_IBSHARE_PACKAGE_CONTROL_EXTRA debian/conffiles debian/postinst debian/prerm debian/postrm)
list(TRANSFORM CPACK_DEBIAN_IBSHARE_PACKAGE_CONTROL_EXTRA PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")

set(CPACK_DEBIAN_IBSHARE-OPENSM-PLUGIN_DESCRIPTION
"The plugin for OpenSM ${opensm_version}. It gives ibshared the topology, routes and
counters, and makes OpenSM's own sweeps write the daemon's tables.")
set(CPACK_DEBIAN_IBSHARE-OPENSM-PLUGIN_PACKAGE_DEPENDS
    "ibshare (= ${PROJECT_VERSION}), opensm (>= ${opensm_version}), opensm (<< ${opensm_version}.0~)")

set(CPACK_DEBIAN_IBSHARE-LAB_DESCRIPTION
"The lab: a packet simulator with congestion control, for trying a policy
without hardware, alone or behind ibsim with the real OpenSM and daemon.")
set(CPACK_DEBIAN_IBSHARE-LAB_PACKAGE_DEPENDS "ibshare (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_IBSHARE-LAB_PACKAGE_RECOMMENDS "ibshare-opensm-plugin, ibsim-utils, libumad2sim0, infiniband-diags")

set(CPACK_DEBIAN_IBSHARE-KUBE_DESCRIPTION
"The controller that makes a Kubernetes cluster's FabricTenant resources into
tenants through ibshared's API, with its manifests and its image's recipe.")
set(CPACK_DEBIAN_IBSHARE-KUBE_PACKAGE_ARCHITECTURE all)
set(CPACK_DEBIAN_IBSHARE-KUBE_PACKAGE_DEPENDS "python3 (>= 3.11), python3-requests")

include(CPack)
