ibshare_library(api PUBLIC ibshare_insight PRIVATE prometheus-cpp::core)
