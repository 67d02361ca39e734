# The soak, which ./dev soak builds and runs. It has its own build of the library's sources, in
# which delayed/base/atomic.h stands in front of the real one.

get_target_property(sources twill_internals SOURCES)
list(TRANSFORM sources PREPEND ${twill_SOURCE_DIR}/src/)
twill_add_objects(twill_delayed ${sources})
target_include_directories(twill_delayed BEFORE PRIVATE delayed)
target_compile_options(twill_delayed PRIVATE -Wno-shadow)
target_link_libraries(twill_delayed PUBLIC $<TARGET_PROPERTY:twill_internals,INTERFACE_LINK_LIBRARIES>)
set_target_properties(twill_delayed PROPERTIES EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)

file(GLOB parts CONFIGURE_DEPENDS *.c)
add_executable(soak EXCLUDE_FROM_ALL ${parts})
target_link_libraries(soak PRIVATE twill_test_support twill_delayed)
