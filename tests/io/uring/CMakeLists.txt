if(TWILL_HAVE_URING)
    twill_add_test(io/uring/ring ring_test.c)
endif()
