#include "os/elf_symbol.h"

#include <string.h>

/* Indexes into the symbol table; `end` is one past the last. */
struct symbol_range {
    uint32_t first;
    uint32_t end;
};

struct gnu_hash_table {
    uint32_t buckets;
    uint32_t first_symbol;
    uint32_t filter_words;
    uint32_t filter_shift;
    ElfW(Addr) filter[]; /* then the buckets, and then a hash for each symbol */
};

static const void *dynamic_table(const struct dl_phdr_info *module, ElfW(Sxword) tag)
{
    const ElfW(Addr) base = module->dlpi_addr;
    const ElfW(Dyn) *entry = NULL;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type == PT_DYNAMIC)
            entry = (const ElfW(Dyn) *)(base + module->dlpi_phdr[i].p_vaddr);
    }
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader has added the base, unless the section is read-only. */
        const ElfW(Addr) address = entry->d_un.d_ptr;
        if (entry->d_tag == tag)
            return (const void *)(address < base ? base + address : address);
    }
    return NULL;
}

static struct symbol_range gnu_hash_chain(const struct gnu_hash_table *table, const char *name)
{
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;
    const uint32_t *const buckets = (const void *)(table->filter + table->filter_words);
    const uint32_t *const hashes = buckets + table->buckets;
    const uint32_t first = table->buckets ? buckets[hash % table->buckets] : STN_UNDEF;
    if (first == STN_UNDEF)
        return (struct symbol_range){0, 0};
    /* The lowest bit marks the end of a chain. */
    uint32_t last = first;
    while (!(hashes[last - table->first_symbol] & 1))
        last++;
    return (struct symbol_range){first, last + 1};
}

static struct symbol_range candidates(const struct dl_phdr_info *module, const char *name)
{
    const struct gnu_hash_table *const gnu = dynamic_table(module, DT_GNU_HASH);
    if (gnu)
        return gnu_hash_chain(gnu, name);
    /* The second word of the older table counts the symbols. */
    const uint32_t *const older = dynamic_table(module, DT_HASH);
    return (struct symbol_range){0, older ? older[1] : 0};
}

uintptr_t elf_symbol_find(const struct dl_phdr_info *module, const char *name)
{
    const ElfW(Sym) *const symbols = dynamic_table(module, DT_SYMTAB);
    const char *const names = dynamic_table(module, DT_STRTAB);
    if (!symbols || !names)
        return 0;
    const struct symbol_range range = candidates(module, name);
    for (uint32_t i = range.first; i < range.end; i++) {
        if (symbols[i].st_shndx != SHN_UNDEF && strcmp(names + symbols[i].st_name, name) == 0)
            return module->dlpi_addr + symbols[i].st_value;
    }
    return 0;
}
