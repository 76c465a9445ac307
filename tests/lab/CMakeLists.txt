ibshare_test(lab ibshare_lab_runner)
