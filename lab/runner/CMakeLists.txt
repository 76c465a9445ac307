ibshare_library(lab_runner PUBLIC ibshare_lab_agents ibshare_control ibshare_plan ibshare_policy ibshare_formats
                ibshare_apply ibshare_discover ibshare_collect ibshare_mad)
