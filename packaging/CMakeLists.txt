# What `cmake --install` puts where, in components that CPack makes into Debian packages.
set(generated "${CMAKE_CURRENT_BINARY_DIR}")
set(packages ibshare ibshare-kube)

# A manual page's commands and options come from the program's own --help, so the two cannot drift apart.
function(ibshare_manual page package)
  string(REGEX MATCH "[0-9]$" section "${page}")
  set(source "${CMAKE_CURRENT_SOURCE_DIR}/man/${page}")
  set(program "")
  if(ARGN)
    set(program "$<TARGET_FILE:${ARGN}>")
  endif()
  add_custom_command(OUTPUT "${generated}/${page}.gz"
                     COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/make-manual" "${source}" "${generated}/${page}.gz"
                             ${PROJECT_VERSION} ${program}
                     DEPENDS "${source}" make-manual ${ARGN} VERBATIM)
  add_custom_target(manual_${page} ALL DEPENDS "${generated}/${page}.gz")
  install(FILES "${generated}/${page}.gz" DESTINATION "${CMAKE_INSTALL_MANDIR}/man${section}" COMPONENT ${package})
endfunction()

ibshare_manual(ibshare.1 ibshare ibshare)
ibshare_manual(ibshared.8 ibshare ibshared)
ibshare_manual(ibshare-policy.5 ibshare)
ibshare_manual(ibshare-kube.8 ibshare-kube)

install(TARGETS ibshare ibshared COMPONENT ibshare)

set(completions "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
install(FILES completion.bash DESTINATION "${completions}" RENAME ibshare COMPONENT ibshare)
install(FILES completion.bash DESTINATION "${completions}" RENAME ibshared COMPONENT ibshare)

# The units name the daemon's path, and the prefix is known only at install time.
foreach(unit IN ITEMS ibshared.service ibshared@.service)
  install(CODE "
    file(READ [[${PROJECT_SOURCE_DIR}/systemd/${unit}]] text)
    string(REPLACE /usr/bin/ \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_BINDIR}/\" text \"\${text}\")
    file(WRITE [[${generated}/${unit}]] \"\${text}\")" COMPONENT ibshare)
  install(FILES "${generated}/${unit}" DESTINATION lib/systemd/system COMPONENT ibshare)
endforeach()
install(FILES ../systemd/ibshare.sysusers DESTINATION lib/sysusers.d RENAME ibshare.conf COMPONENT ibshare)
install(FILES ../systemd/91-ibshare.rules DESTINATION lib/udev/rules.d COMPONENT ibshare)

set(data "${CMAKE_INSTALL_DATADIR}/ibshare")
install(DIRECTORY ../monitoring DESTINATION "${data}" COMPONENT ibshare PATTERN *_test.yaml EXCLUDE)
install(PROGRAMS ../scripts/hardware-acceptance DESTINATION "${data}" COMPONENT ibshare)
set(slurm ../integrations/slurm)
install(PROGRAMS ${slurm}/prolog ${slurm}/task-prolog ${slurm}/epilog DESTINATION "${data}/slurm" COMPONENT ibshare)
install(FILES ${slurm}/common.sh ${slurm}/slurm.conf.example DESTINATION "${data}/slurm" COMPONENT ibshare)

# The folder is also the image's build context. Python follows the link to find the modules.
install(DIRECTORY ../integrations/kubernetes DESTINATION "${data}" COMPONENT ibshare-kube
        PATTERN __pycache__ EXCLUDE PATTERN ibshare-kube EXCLUDE)
install(PROGRAMS ../integrations/kubernetes/ibshare-kube DESTINATION "${data}/kubernetes" COMPONENT ibshare-kube)
file(RELATIVE_PATH target "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_DATADIR}/ibshare/kubernetes/ibshare-kube")
file(CREATE_LINK "${target}" "${generated}/ibshare-kube" SYMBOLIC)
install(FILES "${generated}/ibshare-kube" TYPE BIN COMPONENT ibshare-kube)

set(documents "${CMAKE_INSTALL_DATADIR}/doc")
install(DIRECTORY ../config/ DESTINATION "${documents}/ibshare/examples" COMPONENT ibshare)
install(DIRECTORY ../docs/ DESTINATION "${documents}/ibshare" COMPONENT ibshare)

if(IBSHARE_OPENSM)
  list(APPEND packages ibshare-opensm-plugin ibshare-lab)
  install(TARGETS ibshare_osm LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}" COMPONENT ibshare-opensm-plugin)
  install(TARGETS ibshare-lab COMPONENT ibshare-lab)
  ibshare_manual(ibshare-lab.1 ibshare-lab ibshare-lab)
  install(FILES completion.bash DESTINATION "${completions}" RENAME ibshare-lab COMPONENT ibshare-lab)
  install(DIRECTORY ../tests/scenarios/ DESTINATION "${documents}/ibshare-lab/examples" COMPONENT ibshare-lab
          PATTERN real-cluster.yaml EXCLUDE)
endif()

include(debian.cmake)
