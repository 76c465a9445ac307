ibshare_library(formats PUBLIC ibshare_fabric PRIVATE yaml-cpp ICU::uc)
# The plugin needs only this file, and should bring neither of those libraries into OpenSM.
set_source_files_properties(file.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
