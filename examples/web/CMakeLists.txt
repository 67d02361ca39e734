find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
    pkg_check_modules(JANSSON QUIET IMPORTED_TARGET GLOBAL jansson)
endif()
if(JANSSON_FOUND AND TARGET twill::http)
    twill_add_example(web main.c echo.c metrics.c notes.c options.c routes.c
        LIBRARIES twill::http PkgConfig::JANSSON)
endif()
