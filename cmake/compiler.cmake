# How the project's own code is compiled. None of it reaches a project that embeds twill.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(
    "$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra>"
    "$<$<CONFIG:Release,>:-O2>")
add_link_options(LINKER:-z,noexecstack)

# Valgrind before 3.20 gives up on a program that has clang's DWARF 5 in it.
if(CMAKE_C_COMPILER_ID STREQUAL "Clang")
    add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-fdebug-default-version=4>")
    add_link_options(-fdebug-default-version=4)
endif()

if(TWILL_WERROR)
    add_compile_options(-Werror)
endif()

if(TWILL_SANITIZE)
    add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-fsanitize=${TWILL_SANITIZE}>"
        "$<$<COMPILE_LANGUAGE:C,CXX>:-fno-sanitize-recover=all;-fno-omit-frame-pointer>")
    add_link_options(-fsanitize=${TWILL_SANITIZE})
endif()

# The libraries are held to more than the tests and the examples are.
set(TWILL_STRICT_WARNINGS
    -Wconversion -Wdouble-promotion -Wformat=2 -Wimplicit-fallthrough -Wmissing-declarations
    -Wmissing-prototypes -Wold-style-definition -Wpointer-arith -Wshadow -Wstrict-prototypes
    -Wundef -Wvla -Wwrite-strings)

# A frame larger than a stack's guard could step over it, so code that runs on a fiber has to touch
# each page as it grows. Clang before 18 cannot do that on AArch64, and warns when asked.
include(CheckCCompilerFlag)
check_c_compiler_flag("-Werror -fstack-clash-protection" TWILL_HAVE_STACK_PROBES)
set(TWILL_PUBLIC_FLAGS "")
if(TWILL_HAVE_STACK_PROBES)
    set(TWILL_PUBLIC_FLAGS -fstack-clash-protection)
endif()

# With the checkout's own path kept out of the commands and the debug information, checkouts share
# their cache hits. A debugger then finds the sources from the checkout's root.
if(TWILL_CCACHE)
    find_program(TWILL_CCACHE_PROGRAM ccache)
endif()
if(TWILL_CCACHE AND TWILL_CCACHE_PROGRAM)
    set(CMAKE_C_COMPILER_LAUNCHER env CCACHE_BASEDIR=${twill_SOURCE_DIR} ${TWILL_CCACHE_PROGRAM})
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_C_COMPILER_LAUNCHER})
    file(RELATIVE_PATH build_from_root ${twill_SOURCE_DIR} ${twill_BINARY_DIR})
    add_compile_options(-fdebug-prefix-map=${twill_BINARY_DIR}=${build_from_root})
endif()
