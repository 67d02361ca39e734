#include "allocator.h"

#include <dlfcn.h>
#include <link.h>
#include <stdint.h>

/* A sanitizer's malloc waits by system calls of its own, and may be in the program. */
__attribute__((weak, visibility("default"))) void __interceptor_malloc(void);

/* Written before any fiber can run. */
static struct segment {
    uintptr_t start;
    uintptr_t size;
} allocator;

static int find_segment(struct dl_phdr_info *object, size_t info_size, void *address)
{
    (void)info_size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *const header = &object->dlpi_phdr[i];
        const struct segment segment = {object->dlpi_addr + header->p_vaddr, header->p_memsz};
        if (header->p_type == PT_LOAD && (uintptr_t)address - segment.start < segment.size) {
            allocator = segment;
            return 1;
        }
    }
    return 0;
}

__attribute__((constructor)) static void find_allocator(void)
{
    if (!__interceptor_malloc)
        (void)dl_iterate_phdr(find_segment, dlsym(RTLD_DEFAULT, "malloc"));
}

bool is_in_allocator(const void *code)
{
    return (uintptr_t)code - allocator.start < allocator.size;
}
