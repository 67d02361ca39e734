# The static library, relinked so that its calls go to the wrappers. Its source has no seams for
# faults, and the calls of the tests and of a sanitizer's runtime are left alone.

set(wrappers wrap_memory.c wrap_system.c)
if(TWILL_HAVE_URING)
    list(APPEND wrappers wrap_uring.c)
endif()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${wrappers})
set(wraps "")
foreach(file IN LISTS wrappers)
    file(STRINGS ${file} lines REGEX "^WRAP[A-Z_]*\\(")
    foreach(line IN LISTS lines)
        string(REGEX MATCH "^WRAP[A-Z_]*\\([^,]+, ([a-z0-9_]+)," match "${line}")
        list(APPEND wraps --wrap=${CMAKE_MATCH_1})
    endforeach()
endforeach()

add_custom_command(OUTPUT wrapped.o
    COMMAND ${CMAKE_LINKER} -r ${wraps} --whole-archive $<TARGET_FILE:twill_static> -o wrapped.o
    DEPENDS twill_static
    VERBATIM)
add_library(twill_faults STATIC inject.c sweep.c ${wrappers} ${CMAKE_CURRENT_BINARY_DIR}/wrapped.o)
target_compile_options(twill_faults PUBLIC ${TWILL_PUBLIC_FLAGS})
target_link_libraries(twill_faults PUBLIC twill_test_support Threads::Threads)
if(TWILL_HAVE_URING)
    target_link_libraries(twill_faults PUBLIC PkgConfig::TWILL_URING)
endif()

foreach(name core io limits)
    add_executable(faults_${name}_test ${name}_test.c)
    target_link_libraries(faults_${name}_test PRIVATE twill_faults)
    set_target_properties(faults_${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${twill_BINARY_DIR}/tests)
    twill_add_check(faults/${name} COMMAND faults_${name}_test TIMEOUT_FACTOR 2)
endforeach()
