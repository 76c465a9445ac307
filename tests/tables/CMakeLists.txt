ibshare_test(tables ibshare_plan)
