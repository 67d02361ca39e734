# Every *_test.c below this folder is linked with the library's objects, so that it can reach the
# parser too, and with the other sources here. Every *_test.sh is a script.
if(NOT TARGET twill::http)
    twill_add_skipped(http/all "libtwill-http was not built")
    return()
endif()

file(GLOB_RECURSE helpers CONFIGURE_DEPENDS *.c)
list(FILTER helpers EXCLUDE REGEX "_test\\.c$")
add_library(twill_http_test_helpers STATIC ${helpers} ../tls/certificates.c)
target_link_libraries(twill_http_test_helpers
    PUBLIC twill_test_support twill::tls PkgConfig::TWILL_TLS PkgConfig::TWILL_HTTP)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${twill_SOURCE_DIR}/src/lib/http/*.c)
add_library(twill_http_internals STATIC ${sources})
set_target_properties(twill_http_internals PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(twill_http_internals PRIVATE ${twill_SOURCE_DIR}/src)
target_link_libraries(twill_http_internals PUBLIC twill::tls PkgConfig::TWILL_HTTP)
target_link_libraries(twill_http_test_helpers PUBLIC twill_http_internals)

file(GLOB_RECURSE tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.c *_test.sh)
foreach(test IN LISTS tests)
    string(REGEX REPLACE "_test\\.[a-z]+$" "" name lib/http/${test})
    if(test MATCHES "\\.sh$")
        twill_add_check(${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${test} LABELS native)
    else()
        twill_add_test(${name} ${test} PUBLIC_API LIBRARIES twill_http_test_helpers)
    endif()
endforeach()

# Where scripts/lib.sh puts nginx on a system that has none.
target_compile_definitions(lib_http_client_nginx_test
    PRIVATE UNPACKED_NGINX="${twill_SOURCE_DIR}/build/bench/nginx/usr/sbin/nginx")
target_compile_definitions(lib_http_h1_differential_test
    PRIVATE DIFFERENTIAL_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/h1/differential.py")
target_link_options(lib_http_server_h1_no_memory_test
    PRIVATE LINKER:--wrap=http_alloc,--wrap=http_calloc,--wrap=http_free)
target_compile_definitions(lib_http_websocket_python_test
    PRIVATE PEER="${CMAKE_CURRENT_SOURCE_DIR}/websocket/peer.py")
