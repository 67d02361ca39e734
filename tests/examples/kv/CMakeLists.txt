if(NOT TARGET examples)
    return()
endif()

# The server without its main(), for tests that run it in their own process.
set(folder ${twill_SOURCE_DIR}/examples/kv)
add_library(kv_server STATIC
    ${folder}/commands.c ${folder}/protocol.c ${folder}/server.c ${folder}/store.c)
target_include_directories(kv_server PUBLIC ${twill_SOURCE_DIR}/examples ${twill_SOURCE_DIR}/include)
target_compile_options(kv_server PRIVATE ${TWILL_PUBLIC_FLAGS})

twill_add_test(examples/kv_protocol protocol_test.c LIBRARIES kv_server)
twill_add_test(examples/kv_server server_test.c LIBRARIES kv_server EACH_BACKEND)
