foreach(name dump capture shutdown stall no_libdw leak_check own_thread)
    twill_add_test(inspect/${name} ${name}_test.c)
endforeach()
twill_add_test(inspect/handles handles_test.c EACH_BACKEND)
twill_add_test(inspect/bare_code bare_code_test.c bare_code.S)
# A cross build has no libdw for its target. In any other, missing headers fail the build.
if(NOT CMAKE_CROSSCOMPILING)
    twill_add_test(inspect/libdw libdw_test.c)
endif()
# The reports are checked for file names and lines, whatever the kind of build.
foreach(name dump capture bare_code shutdown stall own_thread)
    target_compile_options(inspect_${name}_test PRIVATE -g)
endforeach()

# A user's program, as one builds it for debugging, for the tools to look at.
add_executable(inspect_subject subject.c)
target_compile_options(inspect_subject PRIVATE -g -O0)
target_link_libraries(inspect_subject PRIVATE twill::twill)
twill_add_check(inspect/gdb LABELS native
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/gdb_test.sh $<TARGET_FILE:inspect_subject>
    $<TARGET_FILE:twill::twill> "${TWILL_SANITIZE}")
