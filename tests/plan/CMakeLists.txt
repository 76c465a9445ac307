ibshare_test(plan ibshare_plan)
