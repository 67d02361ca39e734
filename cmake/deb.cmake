# The Debian package that `./dev package` makes: libraries, headers and all, in one.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME libtwill-dev)
set(CPACK_PACKAGE_CONTACT "The twill authors")
set(CPACK_PACKAGE_DESCRIPTION "A work-stealing fiber runtime, as shared and static libraries with their headers.")
# It is not stripped: debuggers need the debug information to list the fibers.
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${twill_BINARY_DIR}/lib)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

# pkg-config refuses a module unless all that it requires is there, even for a shared link.
set(package_for_URING liburing-dev)
set(package_for_TLS libssl-dev)
set(package_for_DNS libc-ares-dev)
set(package_for_HTTP "libnghttp2-dev, zlib1g-dev")
set(CPACK_DEBIAN_PACKAGE_DEPENDS libc6-dev)
# Loaded at run time, for the backtraces in dumps.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libdw1)
get_property(dependencies GLOBAL PROPERTY TWILL_DEPENDENCIES)
foreach(name IN LISTS dependencies)
    string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", ${package_for_${name}}")
endforeach()

include(CPack)
