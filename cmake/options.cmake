# Everything that can be chosen when configuring.

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
    message(FATAL_ERROR "twill runs on Linux only, not on ${CMAKE_SYSTEM_NAME}")
endif()

# A project that embeds twill gets just the libraries, whatever its own BUILD_TESTING says.
set(extras OFF)
if(PROJECT_IS_TOP_LEVEL)
    option(BUILD_TESTING "Build the tests, the examples and the benchmarks" ON)
    set(extras ${BUILD_TESTING})
    if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
        set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The kind of build" FORCE)
    endif()
endif()
set(TWILL_BUILD_TESTS ${extras})

# Declares an option that is ON, OFF or AUTO.
function(twill_choice name help)
    set(${name} AUTO CACHE STRING "${help} (ON, OFF or AUTO)")
    set_property(CACHE ${name} PROPERTY STRINGS AUTO ON OFF)
endfunction()

twill_choice(TWILL_BUILD_EXAMPLES "Build the examples; AUTO follows BUILD_TESTING")
twill_choice(TWILL_BUILD_BENCH "Build the benchmarks; AUTO follows BUILD_TESTING")
twill_choice(TWILL_WITH_URING "Build the io_uring backend, which needs liburing 2.3")
twill_choice(TWILL_WITH_TLS "Build libtwill-tls, which needs OpenSSL 3")
twill_choice(TWILL_WITH_DNS "Build libtwill-dns, which needs c-ares")
twill_choice(TWILL_WITH_HTTP "Build libtwill-http, which needs libtwill-tls, nghttp2 and zlib")
twill_choice(TWILL_LTO "Inline across the libraries' own files")
option(TWILL_INSTALL "Install the libraries" ${PROJECT_IS_TOP_LEVEL})
option(TWILL_CHECKS "Assert twill's own rules in the libraries, at a cost in speed" OFF)
option(TWILL_WERROR "Treat warnings as errors" OFF)
option(TWILL_CCACHE "Compile through ccache if it is installed" OFF)
set(TWILL_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize= takes them")
set(TWILL_TEST_TIMEOUT 120 CACHE STRING "Seconds that one test program may take")
set(TWILL_TEST_SHARE "" CACHE STRING "K/N builds and runs only every Nth test, from the Kth")

foreach(part TWILL_BUILD_EXAMPLES TWILL_BUILD_BENCH)
    if(${part} STREQUAL "AUTO")
        set(${part} ${extras})
    endif()
endforeach()

if(TWILL_BUILD_TESTS OR TWILL_BUILD_EXAMPLES OR TWILL_BUILD_BENCH)
    enable_language(CXX)
endif()

find_package(PkgConfig QUIET)

# twill_find_optional(<URING|TLS|DNS|HTTP> <modules>)
#
# Looks for a list of pkg-config modules such as "liburing >= 2.3", as TWILL_WITH_<name> directs. Sets
# TWILL_HAVE_<name> and, if that is true, defines the target PkgConfig::TWILL_<name>.
function(twill_find_optional name module)
    string(REPLACE " " "" spec "${module}")
    list(JOIN module ", " names)
    set(found OFF)
    if(TWILL_WITH_${name} AND PKG_CONFIG_FOUND)
        pkg_check_modules(TWILL_${name} QUIET IMPORTED_TARGET GLOBAL ${spec})
        if(TWILL_${name}_FOUND)
            set(found ON)
        endif()
    endif()
    if(NOT found AND TWILL_WITH_${name} AND NOT TWILL_WITH_${name} STREQUAL "AUTO")
        message(FATAL_ERROR "TWILL_WITH_${name} is on, but pkg-config does not find ${names}")
    endif()
    message(STATUS "twill: use ${names}: ${found}")
    set(TWILL_HAVE_${name} ${found} CACHE INTERNAL "")
    set(TWILL_MODULE_${name} "${module}" CACHE INTERNAL "")
endfunction()
