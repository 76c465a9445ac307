ibshare_test(wire ibshare_wire)
