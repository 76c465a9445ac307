ibshare_test(policy ibshare_plan)
