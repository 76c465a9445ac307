ibshare_library(control PUBLIC ibshare_plan)
