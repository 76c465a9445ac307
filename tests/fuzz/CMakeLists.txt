ibshare_test(fuzz ibshare_plan)
