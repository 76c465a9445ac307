ibshare_library(test_support PUBLIC ibshare_plan ibshare_routing GTest::gmock GTest::gtest_main rapidcheck glpk)
target_compile_definitions(ibshare_test_support PUBLIC IBSHARE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
