# Each program runs its settings through every way by itself, so none is registered for each backend.

file(GLOB parts CONFIGURE_DEPENDS *.c)
list(FILTER parts EXCLUDE REGEX "_test\\.c$")
add_library(twill_differential STATIC ${parts})
target_compile_options(twill_differential PRIVATE ${TWILL_PUBLIC_FLAGS})
target_link_libraries(twill_differential PRIVATE twill_test_support twill_internals)

foreach(name files full_disk streams)
    twill_add_test(differential/${name} ${name}_test.c LIBRARIES twill_differential)
endforeach()
