# Each program runs its settings through every way by itself, so none is registered for each backend.

file(GLOB parts CONFIGURE_DEPENDS *.c)
list(FILTER parts EXCLUDE REGEX "_test\\.c$")
add_library(twill_differential STATIC ${parts})
target_compile_options(twill_differential PRIVATE ${TWILL_PUBLIC_FLAGS})
target_link_libraries(twill_differential PRIVATE twill_test_support twill_internals)

foreach(name files full_disk simulated_streams streams)
    twill_add_test(differential/${name} ${name}_test.c LIBRARIES twill_differential)
endforeach()

# These make the C library's own calls, so they are linked as a user's program is.
add_library(twill_differential_libc OBJECT libc/stage.c)
target_link_libraries(twill_differential_libc PRIVATE twill_test_support twill::twill)
twill_add_test(differential/libc_connections libc/connections_test.c
    PUBLIC_API LIBRARIES twill_differential_libc twill::libc)
twill_add_test(differential/libc_transfers libc/transfers_test.c libc/calls.c libc/peer.c
    PUBLIC_API LIBRARIES twill_differential_libc twill::libc)

add_library(twill_differential_storage STATIC
    storage/script.c storage/play.c storage/kernel_player.c storage/twill_player.c)
target_compile_options(twill_differential_storage PRIVATE ${TWILL_PUBLIC_FLAGS})
target_link_libraries(twill_differential_storage PRIVATE
    twill_differential twill_test_support twill_internals)
twill_add_test(differential/storage storage/storage_test.c LIBRARIES twill_differential_storage)
twill_add_test(differential/simulated_storage storage/simulated_storage_test.c
    LIBRARIES twill_differential_storage)
