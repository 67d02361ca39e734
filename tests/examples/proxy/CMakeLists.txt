if(TARGET examples)
    twill_add_test(examples/proxy proxy_test.c EACH_BACKEND)
endif()
