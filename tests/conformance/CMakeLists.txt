# One table of checks, run over every kind of stream: see suite.h.
set(suite suite.c data.c ends.c waits.c transports.c)
twill_add_test(conformance/plain plain_test.c ${suite} PUBLIC_API EACH_BACKEND TIMEOUT_FACTOR 3)
twill_add_test(conformance/listener listener_test.c PUBLIC_API EACH_BACKEND)
if(TARGET twill::tls)
    twill_add_test(conformance/tls tls_test.c ../lib/tls/certificates.c ${suite}
        PUBLIC_API LIBRARIES twill::tls PkgConfig::TWILL_TLS EACH_BACKEND TIMEOUT_FACTOR 3)
else()
    twill_add_skipped(conformance/tls "libtwill-tls was not built")
endif()
