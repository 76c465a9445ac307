ibshare_library(discover PUBLIC ibshare_mad PRIVATE PkgConfig::ibnetdisc PkgConfig::ibmad)
