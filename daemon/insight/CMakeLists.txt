ibshare_library(insight PUBLIC ibshare_reconcile)

# The page's template, as a string literal.
file(READ page.mustache template)
file(CONFIGURE OUTPUT page.mustache.inc CONTENT [[R"html(@template@)html"]] @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.mustache)
target_include_directories(ibshare_insight PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
