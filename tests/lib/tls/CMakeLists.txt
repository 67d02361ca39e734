if(NOT TARGET twill::tls)
    twill_add_skipped(tls/all "libtwill-tls was not built")
    return()
endif()
foreach(name close handshake interop ticket traffic)
    twill_add_test(lib/tls/${name} ${name}_test.c certificates.c
        PUBLIC_API LIBRARIES twill::tls PkgConfig::TWILL_TLS EACH_BACKEND)
endforeach()
