ibshare_test(tables ibshare_plan ibshare_lab_engine)
# Brute force is the one kind of test body that repays optimising.
target_compile_options(tables_test PRIVATE -O1)
