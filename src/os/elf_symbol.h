/* Looking up a loaded module's exports. Unlike dlsym, this never waits for the loader's lock. */
#ifndef TWILL_OS_ELF_SYMBOL_H
#define TWILL_OS_ELF_SYMBOL_H

#include <link.h>
#include <stdint.h>

/* For a callback of dl_iterate_phdr. Returns 0 unless the module itself defines the symbol. */
uintptr_t elf_symbol_find(const struct dl_phdr_info *module, const char *name);

#endif
