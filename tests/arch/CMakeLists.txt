# Valgrind cannot run a program that has a sanitizer. Otherwise, a missing Valgrind is a failure.
if(TWILL_SANITIZE OR CMAKE_C_FLAGS MATCHES "-fsanitize" OR CMAKE_CROSSCOMPILING)
    return()
endif()

add_executable(arch_valgrind_test valgrind_test.c)
target_link_libraries(arch_valgrind_test PRIVATE twill_test_support)
# Older versions of Valgrind cannot read clang's DWARF 5.
target_link_options(arch_valgrind_test PRIVATE -Wl,--strip-debug)
twill_add_check(arch/valgrind COMMAND valgrind --quiet $<TARGET_FILE:arch_valgrind_test>)
