ibshare_library(estimate PUBLIC ibshare_plan)
