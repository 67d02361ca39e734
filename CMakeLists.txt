cmake_minimum_required(VERSION 3.22)

# The public header is the one place that states the version.
file(STRINGS include/twill/version.h version_lines REGEX "^#define TWILL_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM version_lines REPLACE ".* " "")
list(JOIN version_lines "." twill_version)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/twill/version.h)

project(twill
    VERSION ${twill_version}
    DESCRIPTION "Fibers, channels, locks and I/O for C on Linux"
    LANGUAGES C ASM)

include(GNUInstallDirs)
include(cmake/options.cmake)
include(cmake/compiler.cmake)
include(cmake/discover.cmake)
include(cmake/partial_link.cmake)
include(cmake/library.cmake)
include(cmake/programs.cmake)

add_subdirectory(src)
if(TWILL_INSTALL)
    include(cmake/install.cmake)
    include(cmake/manual.cmake)
    if(PROJECT_IS_TOP_LEVEL)
        include(cmake/deb.cmake)
    endif()
endif()

if(TWILL_BUILD_TESTS)
    enable_testing()
endif()
if(TWILL_BUILD_EXAMPLES)
    add_subdirectory(examples)
endif()
if(TWILL_BUILD_TESTS)
    add_subdirectory(tests)
endif()
if(TWILL_BUILD_BENCH AND EXISTS ${PROJECT_SOURCE_DIR}/bench/CMakeLists.txt)
    add_subdirectory(bench)
endif()
