ibshare_library(mad PUBLIC ibshare_fabric PRIVATE PkgConfig::ibmad PkgConfig::ibumad PkgConfig::ibverbs)
