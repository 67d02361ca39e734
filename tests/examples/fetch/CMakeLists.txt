if(NOT TARGET example_fetch)
    twill_add_skipped(examples/fetch "the example was not built: it needs libcurl")
    return()
endif()
twill_add_test(examples/fetch fetch_test.c ${twill_SOURCE_DIR}/examples/fetch/transfer.c
    LIBRARIES PkgConfig::LIBCURL EACH_BACKEND)
target_include_directories(examples_fetch_test PRIVATE ${twill_SOURCE_DIR}/examples)
