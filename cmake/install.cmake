# What `cmake --install` lays down: headers, libraries, pkg-config modules and the CMake package.

include(CMakePackageConfigHelpers)

get_property(libraries GLOBAL PROPERTY TWILL_LIBRARIES)
get_property(dependencies GLOBAL PROPERTY TWILL_DEPENDENCIES)
get_property(absent_addons GLOBAL PROPERTY TWILL_ABSENT_ADDONS)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/twill)

list(TRANSFORM absent_addons REPLACE ".+" "PATTERN;\\0.h;EXCLUDE")
install(DIRECTORY include/ TYPE INCLUDE FILES_MATCHING PATTERN *.h PATTERN *.hpp ${absent_addons})
install(FILES LICENSE TYPE DOC)
# gdb loads the second copy by itself, if the library is installed in the prefix it was built for.
install(FILES tools/gdb/twill_gdb.py DESTINATION ${CMAKE_INSTALL_DATADIR}/twill)
install(FILES tools/gdb/twill_gdb.py RENAME libtwill.so.${twill_VERSION}-gdb.py
    DESTINATION ${CMAKE_INSTALL_DATADIR}/gdb/auto-load${CMAKE_INSTALL_FULL_LIBDIR})

# The modules name their folders relative to themselves, so the prefix can be chosen at install time.
file(RELATIVE_PATH prefix_from_module ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH lib_from_prefix ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH include_from_prefix ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
string(REGEX REPLACE "/$" "" prefix_from_module ${prefix_from_module})

function(twill_install_pkg_config name)
    get_target_property(description ${name} TWILL_DESCRIPTION)
    get_target_property(uses ${name} TWILL_USES)
    set(private_modules "${TWILL_MODULE_${uses}}")
    set(modules "")
    set(flags "")
    set(link -l${name})
    if(name STREQUAL "twill-libc")
        set(link -Wl,--push-state,--no-as-needed,-l${name},--pop-state)
    endif()
    if(name STREQUAL "twill")
        set(flags " ${TWILL_PUBLIC_FLAGS} -pthread")
    else()
        set(modules "twill = ${twill_VERSION}")
    endif()
    configure_file(cmake/twill.pc.in ${name}.pc @ONLY)
    install(FILES ${twill_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

foreach(name IN LISTS libraries)
    foreach(target ${name} ${name}_static)
        if(TARGET ${target})
            install(TARGETS ${target} EXPORT twill INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
        endif()
    endforeach()
    twill_install_pkg_config(${name})
endforeach()

set(find_dependencies "")
foreach(name IN LISTS dependencies)
    string(REPLACE " " "" module "${TWILL_MODULE_${name}}")
    string(APPEND find_dependencies "    pkg_check_modules(TWILL_${name} QUIET IMPORTED_TARGET \"${module}\")\n")
endforeach()
configure_file(cmake/twill-config.cmake.in twill-config.cmake @ONLY)
write_basic_package_version_file(twill-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT twill NAMESPACE twill:: FILE twill-targets.cmake DESTINATION ${package_dir})
install(FILES ${twill_BINARY_DIR}/twill-config.cmake ${twill_BINARY_DIR}/twill-config-version.cmake
    DESTINATION ${package_dir})
