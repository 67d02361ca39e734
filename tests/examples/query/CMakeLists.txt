if(NOT TARGET example_query)
    twill_add_skipped(examples/query "the example was not built: it needs libpq")
    return()
endif()
twill_add_test(examples/query query_test.c ${twill_SOURCE_DIR}/examples/query/pool.c
    PUBLIC_API LIBRARIES twill::libc PkgConfig::LIBPQ)
target_include_directories(examples_query_test PRIVATE ${twill_SOURCE_DIR}/examples)
