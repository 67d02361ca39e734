foreach(name classic_bugs simulate network dump no_libdw leak_check stats)
    twill_add_test(debug/${name} ${name}_test.c)
endforeach()
# The reports are checked for file names and lines, whatever the kind of build.
foreach(name simulate dump)
    target_compile_options(debug_${name}_test PRIVATE -g)
endforeach()

if(TARGET examples)
    twill_add_test(debug/kv kv_test.c LIBRARIES kv_server)
endif()

# A user's program, as one builds it for debugging, for the tools to look at.
add_executable(debug_subject subject.c)
target_compile_options(debug_subject PRIVATE -g -O0)
target_link_libraries(debug_subject PRIVATE twill::twill)
twill_add_check(debug/trace LABELS native
    COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/trace_check.py $<TARGET_FILE:debug_subject>)
twill_add_check(debug/gdb LABELS native
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/gdb_test.sh $<TARGET_FILE:debug_subject>
    $<TARGET_FILE:twill::twill> "${TWILL_SANITIZE}")
