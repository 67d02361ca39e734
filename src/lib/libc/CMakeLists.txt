# libtwill-libc is shared only, since it has to stand between other shared libraries and the C
# library. Nothing names it in a program, so whoever links it has to insist.

set(condition_version GLIBC_2.17)
if(foreign_arch STREQUAL "aarch64")
    set(condition_version GLIBC_2.3.2)
endif()
configure_file(versions.map.in versions.map @ONLY)

file(GLOB sources CONFIGURE_DEPENDS *.c)
twill_add_objects(twill-libc_objects ${sources})
target_compile_definitions(twill-libc_objects PRIVATE CONDITION_VERSION="${condition_version}")
# The first three would rename the very functions that it defines. Some of those have no prototype.
target_compile_options(twill-libc_objects PRIVATE
    -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS -U_TIME_BITS -fexceptions -fno-lto
    -Wno-missing-prototypes -Wno-missing-declarations)
set_target_properties(twill-libc_objects PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)

add_library(twill-libc SHARED $<TARGET_OBJECTS:twill-libc_objects>)
add_library(twill::libc ALIAS twill-libc)
target_link_libraries(twill-libc PUBLIC twill)
target_link_options(twill-libc
    PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/versions.map
    LINKER:-Bsymbolic-functions LINKER:-z,relro,-z,now,-z,nodelete
    INTERFACE "-Wl,--push-state,--no-as-needed,$<TARGET_LINKER_FILE:twill::libc>,--pop-state")
set_target_properties(twill-libc PROPERTIES
    EXPORT_NAME libc LINKER_LANGUAGE C LIBRARY_OUTPUT_DIRECTORY ${twill_BINARY_DIR}/lib
    VERSION ${twill_VERSION} SOVERSION ${twill_VERSION_MAJOR} INSTALL_RPATH $ORIGIN
    TWILL_DESCRIPTION "Makes the C library's blocking calls suspend only the calling fiber"
    TWILL_USES "")
set_property(GLOBAL APPEND PROPERTY TWILL_LIBRARIES twill-libc)
