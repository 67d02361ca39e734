# The linker sends the library's calls to the wrappers, so its source has no seams for faults.

set(wrappers wrap_memory.c wrap_system.c)
if(TWILL_HAVE_URING)
    list(APPEND wrappers wrap_uring.c)
endif()
add_library(twill_faults OBJECT inject.c sweep.c ${wrappers})
target_link_libraries(twill_faults PUBLIC twill_test_support)
# The wrappers must already be machine code when the linker redirects calls to them.
set_target_properties(twill_faults PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${wrappers})
foreach(file IN LISTS wrappers)
    file(STRINGS ${file} lines REGEX "^WRAP[A-Z_]*\\(")
    foreach(line IN LISTS lines)
        string(REGEX MATCH "^WRAP[A-Z_]*\\([^,]+, ([a-z0-9_]+)," match "${line}")
        target_link_options(twill_faults INTERFACE LINKER:--wrap=${CMAKE_MATCH_1})
    endforeach()
endforeach()

foreach(name core io limits)
    twill_add_test(faults/${name} ${name}_test.c LIBRARIES twill_faults TIMEOUT_FACTOR 2)
endforeach()
