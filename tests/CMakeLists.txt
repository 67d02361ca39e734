# Every *_test.c or *_test.cpp below this folder is a cmocka program, and every *_test.sh a script.
# Those under io/ run once for each backend. A folder that needs more has its own CMakeLists.txt:
# see cmake/programs.cmake.

find_package(PkgConfig REQUIRED)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# With a sanitizer's runtime to link into each program, the default linker takes a fifth of the build.
if(TWILL_SANITIZE AND NOT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
    include(CheckLinkerFlag)
    check_linker_flag(C -fuse-ld=lld TWILL_HAVE_LLD)
    if(TWILL_HAVE_LLD)
        add_link_options(-fuse-ld=lld)
    endif()
endif()

# Whatever reaches the internals has their assertions, in every kind of build.
add_library(twill_checks INTERFACE)
target_compile_definitions(twill_checks INTERFACE TWILL_CHECKS)
target_link_libraries(twill_internals PUBLIC twill_checks)

add_library(twill_test_support INTERFACE)
target_include_directories(twill_test_support INTERFACE . ../include ../src)
target_link_libraries(twill_test_support INTERFACE PkgConfig::CMOCKA)

file(GLOB helpers CONFIGURE_DEPENDS support/*.c)
list(FILTER helpers EXCLUDE REGEX "_test\\.c$")
if(helpers)
    add_library(twill_test_helpers STATIC ${helpers})
    target_include_directories(twill_test_helpers PRIVATE . ../include ../src)
    target_compile_options(twill_test_helpers PRIVATE ${TWILL_PUBLIC_FLAGS})
    target_link_libraries(twill_test_helpers PRIVATE PkgConfig::CMOCKA twill_checks)
    target_link_libraries(twill_test_support INTERFACE twill_test_helpers)
endif()

twill_discover(tests folders *_test.c *_test.cpp *_test.sh)
if(NOT TWILL_BUILD_EXAMPLES)
    list(FILTER tests EXCLUDE REGEX "^examples/")
endif()
foreach(test IN LISTS tests)
    string(REGEX REPLACE "_test\\.[a-z]+$" "" name ${test})
    set(backends "")
    if(name MATCHES "^io/")
        set(backends EACH_BACKEND)
    endif()
    if(test MATCHES "\\.sh$")
        twill_add_check(${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${test} LABELS native ${backends})
    else()
        twill_add_test(${name} ${test} ${backends})
    endif()
endforeach()

foreach(folder IN LISTS folders)
    add_subdirectory(${folder})
endforeach()
