# A user's program under each tool, against the libraries as they are installed.

if(TWILL_SANITIZE OR CMAKE_C_FLAGS MATCHES "-fsanitize|--coverage")
    return()
endif()

# Built plainly for Valgrind; check.sh builds it again with each sanitizer.
add_executable(tools_user main.c sound.c sound_io.c unsound.c exceptions.cpp)
target_link_libraries(tools_user PRIVATE twill::twill)
target_compile_options(tools_user PRIVATE -O0 -gdwarf-4)

# check.sh builds this one too. Here it gets the compiler's warnings, and the linter's.
add_executable(tools_libc_user libc/main.c)
target_link_libraries(tools_libc_user PRIVATE twill::libc)

set(check ${CMAKE_CURRENT_SOURCE_DIR}/check.sh)
twill_add_check(tools/valgrind COMMAND ${check} valgrind $<TARGET_FILE:tools_user> LABELS native)
foreach(compiler gcc clang)
    foreach(sanitizer address thread)
        twill_add_check(tools/${compiler}_${sanitizer} LABELS native
            COMMAND ${check} ${sanitizer} ${compiler} ${twill_BINARY_DIR}/lib ${TWILL_URING_LDFLAGS})
    endforeach()
endforeach()
