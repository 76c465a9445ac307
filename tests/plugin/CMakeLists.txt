ibshare_test(plugin ibshare_plugin ibshare_fake_devices ibshare_formats)
target_sources(plugin_test PRIVATE "${PROJECT_SOURCE_DIR}/opensm-plugin/entry.cpp")
