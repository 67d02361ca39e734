# twill_bench, and the peers written in C and C++. The driver builds the Go and Tokio peers itself.

add_library(bench_common STATIC EXCLUDE_FROM_ALL
    common/block_file.c common/commit_log.c common/harness.c common/http.c common/loops.c
    common/measure.c common/probe.c common/submit.c)
target_include_directories(bench_common PUBLIC common)
target_link_libraries(bench_common PUBLIC Threads::Threads)

file(GLOB twill_sources CONFIGURE_DEPENDS twill/*.c)
add_executable(twill_bench ${twill_sources})
target_link_libraries(twill_bench PRIVATE bench_common twill::twill)

add_executable(twill_cxx_bench EXCLUDE_FROM_ALL twill/cxx/main.cpp)
target_link_libraries(twill_cxx_bench PRIVATE bench_common twill::twill)

set(twill_programs twill_bench twill_cxx_bench)
if(TARGET twill::tls)
    add_executable(twill_tls_bench EXCLUDE_FROM_ALL twill/tls/main.c twill/servers.c twill/support.c)
    target_link_libraries(twill_tls_bench PRIVATE bench_common twill::tls)
    list(APPEND twill_programs twill_tls_bench)
endif()
if(TARGET twill::http)
    add_executable(twill_http_bench EXCLUDE_FROM_ALL twill/http/main.c twill/support.c)
    target_link_libraries(twill_http_bench PRIVATE bench_common twill::http)
    list(APPEND twill_programs twill_http_bench)
endif()

# One source, with libtwill-libc and without it.
if(PKG_CONFIG_FOUND)
    pkg_check_modules(HIREDIS QUIET IMPORTED_TARGET hiredis)
endif()
if(HIREDIS_FOUND)
    foreach(name twill_libc plain)
        add_executable(${name}_bench EXCLUDE_FROM_ALL libc/main.c)
        target_link_libraries(${name}_bench PRIVATE bench_common twill::twill PkgConfig::HIREDIS)
        list(APPEND twill_programs ${name}_bench)
    endforeach()
    target_link_libraries(twill_libc_bench PRIVATE twill::libc)
    target_compile_definitions(twill_libc_bench PRIVATE CLIENTS_ARE_FIBERS=1)
    target_compile_definitions(plain_bench PRIVATE CLIENTS_ARE_FIBERS=0)
endif()

# The driver installs twill and these into a prefix of its own. No other installation has them.
set_target_properties(${twill_programs} PROPERTIES INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
install(TARGETS ${twill_programs} DESTINATION bin COMPONENT bench EXCLUDE_FROM_ALL OPTIONAL)

add_executable(client_bench EXCLUDE_FROM_ALL client/main.c)
target_link_libraries(client_bench PRIVATE bench_common)
set(programs ${twill_programs} client_bench)

# add_peer(<name> [<library>...]) makes <name>_bench from peers/<name>, only when asked for.
macro(add_peer name)
    file(GLOB peer_sources CONFIGURE_DEPENDS peers/${name}/*.c peers/${name}/*.cpp)
    add_executable(${name}_bench EXCLUDE_FROM_ALL ${peer_sources})
    target_link_libraries(${name}_bench PRIVATE bench_common ${ARGN})
    list(APPEND programs ${name}_bench)
endmacro()

add_peer(atomics)
add_peer(epoll)
add_peer(pool)
add_peer(threads)

find_package(OpenMP QUIET COMPONENTS C)
if(TARGET OpenMP::OpenMP_C)
    add_peer(openmp OpenMP::OpenMP_C)
endif()

# A shared library, as twill is.
set(Boost_USE_STATIC_LIBS OFF)
find_package(Boost CONFIG QUIET COMPONENTS context fiber)
if(TARGET Boost::fiber)
    add_peer(boost Boost::fiber Boost::context)
endif()

if(PKG_CONFIG_FOUND)
    pkg_check_modules(LIBUV QUIET IMPORTED_TARGET libuv)
    pkg_check_modules(LIBURING QUIET IMPORTED_TARGET liburing)
endif()
if(LIBUV_FOUND)
    add_peer(libuv PkgConfig::LIBUV)
endif()
if(LIBURING_FOUND)
    add_peer(liburing PkgConfig::LIBURING)
endif()

# Tells the driver what can be built here, and with what.
list(JOIN programs " " programs)
get_property(libraries GLOBAL PROPERTY TWILL_LIBRARIES)
foreach(name IN LISTS libraries)
    if(TARGET ${name}_static)
        list(APPEND libraries ${name}_static)
    endif()
endforeach()
list(JOIN libraries " " libraries)
file(CONFIGURE OUTPUT configured.json CONTENT [[{
  "programs": "@programs@",
  "libraries": "@libraries@",
  "twill": "@twill_VERSION@, @CMAKE_C_COMPILER_ID@ @CMAKE_C_COMPILER_VERSION@",
  "boost": "@Boost_VERSION@",
  "libuv": "@LIBUV_VERSION@",
  "liburing": "@LIBURING_VERSION@",
  "plain": "hiredis @HIREDIS_VERSION@"
}
]] @ONLY)

find_program(TWILL_PYTHON python3)
if(TWILL_BUILD_TESTS AND TWILL_PYTHON)
    twill_add_check(bench/driver LABELS native
        COMMAND ${TWILL_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/driver/driver_test.py)
endif()
if(TWILL_BUILD_TESTS)
    twill_add_check(bench/demo COMMAND twill_bench --demo)
endif()
