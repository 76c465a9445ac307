ibshare_test(service ibshare_service)
