ibshare_library(formats PUBLIC ibshare_fabric PRIVATE yaml-cpp)
