# scripts/check-kubernetes has the real servers.
add_test(NAME kubernetes COMMAND /usr/bin/python3 -B -m unittest discover -s "${CMAKE_CURRENT_SOURCE_DIR}" -p "*_test.py")
set_tests_properties(kubernetes PROPERTIES TIMEOUT 60
                     ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/integrations/kubernetes")
