# Installs the manual pages, which ./dev docs generates, and a link to its page for every call.

file(GLOB pages CONFIGURE_DEPENDS docs/man/*.3)
get_property(absent_addons GLOBAL PROPERTY TWILL_ABSENT_ADDONS)
foreach(addon IN LISTS absent_addons)
    list(FILTER pages EXCLUDE REGEX "/twill_${addon}(_[a-z_]+)?\\.3$")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})

set(links "")
foreach(page IN LISTS pages)
    file(READ ${page} text)
    string(REGEX MATCH "\n\\.SH NAME\n([a-z0-9_, ]+)" names "${text}")
    string(REGEX MATCHALL "[a-z0-9_]+" names "${CMAKE_MATCH_1}")
    list(POP_FRONT names own_name)
    foreach(name IN LISTS names)
        file(CONFIGURE OUTPUT man3/${name}.3 CONTENT ".so man3/${own_name}.3\n")
        list(APPEND links ${twill_BINARY_DIR}/man3/${name}.3)
    endforeach()
endforeach()

install(FILES ${pages} ${links} DESTINATION ${CMAKE_INSTALL_MANDIR}/man3)
install(FILES docs/man/twill.7 DESTINATION ${CMAKE_INSTALL_MANDIR}/man7)
