ibshare_test(cli ibshare_cli)
