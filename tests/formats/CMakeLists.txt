ibshare_test(formats ibshare_plan)
