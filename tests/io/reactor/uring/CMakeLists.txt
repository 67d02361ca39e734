if(TWILL_HAVE_URING)
    twill_add_test(io/reactor/uring/uring uring_test.c EACH_BACKEND)
endif()
