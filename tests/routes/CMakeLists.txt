ibshare_test(routes ibshare_plan)
