ibshare_test(fabric ibshare_fabric)
