ibshare_test(control ibshare_control)
