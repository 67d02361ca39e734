if(NOT TARGET twill::tls)
    twill_add_skipped(tls/all "libtwill-tls was not built")
    return()
endif()
foreach(name await close crash handshake idle interop ticket traffic)
    twill_add_test(lib/tls/${name} ${name}_test.c certificates.c
        PUBLIC_API LIBRARIES twill::tls PkgConfig::TWILL_TLS EACH_BACKEND)
endforeach()

# The add-on alone is linked statically, so that its calls of malloc go to the test.
twill_add_test(lib/tls/no_memory no_memory_test.c certificates.c
    PUBLIC_API LIBRARIES $<TARGET_FILE:twill-tls_static> PkgConfig::TWILL_TLS)
add_dependencies(lib_tls_no_memory_test twill-tls_static)
target_link_options(lib_tls_no_memory_test PRIVATE LINKER:--wrap=malloc)
