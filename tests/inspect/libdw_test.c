/* Checks twill's copy of libdw's declarations against elfutils' own headers. */

/* The copy comes first, with a prefix on each name that C does not let both sides define. */
#define Dwarf_Die copy_Dwarf_Die
#define Dwarf_Attribute copy_Dwarf_Attribute
#define Dwfl_Callbacks copy_Dwfl_Callbacks
#define Dwfl_Thread_Callbacks copy_Dwfl_Thread_Callbacks
#define DW_TAG_inlined_subroutine copy_DW_TAG_inlined_subroutine
#define DW_TAG_class_type copy_DW_TAG_class_type
#define DW_TAG_lexical_block copy_DW_TAG_lexical_block
#define DW_TAG_structure_type copy_DW_TAG_structure_type
#define DW_TAG_namespace copy_DW_TAG_namespace
#define DW_TAG_subprogram copy_DW_TAG_subprogram
#define DW_AT_call_file copy_DW_AT_call_file
#define DW_AT_call_line copy_DW_AT_call_line
#include "inspect/libdw.h"
#undef Dwarf_Die
#undef Dwarf_Attribute
#undef Dwfl_Callbacks
#undef Dwfl_Thread_Callbacks
#undef DW_TAG_inlined_subroutine
#undef DW_TAG_class_type
#undef DW_TAG_lexical_block
#undef DW_TAG_structure_type
#undef DW_TAG_namespace
#undef DW_TAG_subprogram
#undef DW_AT_call_file
#undef DW_AT_call_line

#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include "support/test.h"

#define SAME_TYPE(a, b) __builtin_types_compatible_p(__typeof__(a), __typeof__(b))
#define MEMBER(type, name) (((type *)0)->name)

#define CHECK_LAYOUT(type) \
    CHECK(sizeof(copy_##type) == sizeof(type) && _Alignof(copy_##type) == _Alignof(type))
#define CHECK_OFFSET(type, name) CHECK(offsetof(copy_##type, name) == offsetof(type, name))
#define CHECK_MEMBER(type, name)                                 \
    CHECK(offsetof(copy_##type, name) == offsetof(type, name) && \
          SAME_TYPE(MEMBER(copy_##type, name), MEMBER(type, name)))
#define CHECK_CONSTANT(name) CHECK((int)copy_##name == (int)(name))
/* The list is expanded here, so its type names now mean libdw's own. */
#define ASSERT_SIGNATURE(result, name, ...) \
    static_assert(SAME_TYPE(name, result(__VA_ARGS__)), #name " differs from libdw's");

LIBDW_FUNCTIONS(ASSERT_SIGNATURE)

static void the_structures_have_libdws_layout(void)
{
    CHECK_LAYOUT(Dwarf_Die);
    CHECK_LAYOUT(Dwarf_Attribute);
    CHECK_LAYOUT(Dwfl_Callbacks);
    CHECK_LAYOUT(Dwfl_Thread_Callbacks);
}

static void the_callbacks_have_libdws_places_and_types(void)
{
    CHECK_MEMBER(Dwfl_Callbacks, find_elf);
    CHECK_OFFSET(Dwfl_Callbacks, find_debuginfo);
    CHECK(SAME_TYPE(MEMBER(Dwfl_Callbacks, find_debuginfo), &dwfl_build_id_find_debuginfo));
    CHECK_MEMBER(Dwfl_Thread_Callbacks, next_thread);
    CHECK_MEMBER(Dwfl_Thread_Callbacks, memory_read);
    CHECK_MEMBER(Dwfl_Thread_Callbacks, set_initial_registers);
}

static void the_constants_are_dwarfs(void)
{
    CHECK_CONSTANT(DW_TAG_inlined_subroutine);
    CHECK_CONSTANT(DW_TAG_class_type);
    CHECK_CONSTANT(DW_TAG_lexical_block);
    CHECK_CONSTANT(DW_TAG_structure_type);
    CHECK_CONSTANT(DW_TAG_namespace);
    CHECK_CONSTANT(DW_TAG_subprogram);
    CHECK_CONSTANT(DW_AT_call_file);
    CHECK_CONSTANT(DW_AT_call_line);
}

static void the_installed_library_has_every_function(void)
{
    Dwfl *const session = libdw_open();
    CHECK(session);
    libdw_close(session);
}

int main(void)
{
    const struct test tests[] = {
        TEST(the_structures_have_libdws_layout),
        TEST(the_callbacks_have_libdws_places_and_types),
        TEST(the_constants_are_dwarfs),
        TEST(the_installed_library_has_every_function),
    };
    return RUN_TESTS(tests);
}
