# All from Debian's packages; scripts/packages.txt names them.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tl-expected REQUIRED)
pkg_check_modules(ibumad REQUIRED IMPORTED_TARGET libibumad)
pkg_check_modules(ibmad REQUIRED IMPORTED_TARGET libibmad)
pkg_check_modules(ibnetdisc REQUIRED IMPORTED_TARGET libibnetdisc)
pkg_check_modules(ibverbs REQUIRED IMPORTED_TARGET libibverbs)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)

# OpenSM's headers include each other as <iba/...> and <opensm/...>.
find_path(OPENSM_INCLUDE_DIR opensm/osm_config.h PATH_SUFFIXES infiniband REQUIRED)
add_library(opensm_headers INTERFACE)
target_include_directories(opensm_headers SYSTEM INTERFACE "${OPENSM_INCLUDE_DIR}")
