ibshare_library(apply PUBLIC ibshare_mad PRIVATE PkgConfig::ibnetdisc PkgConfig::ibmad)
