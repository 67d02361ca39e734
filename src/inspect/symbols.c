#include "inspect/symbols.h"

#include <dlfcn.h>
#include <elf.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "os/pages.h"

#define OWN_NAME "inspect/symbols.c"

enum { MAX_NESTING = 32 };

struct known_address {
    uintptr_t address;
    size_t count;
    struct place places[];
};

static const char *symbol_at(const struct symbols *symbols, uintptr_t address, uint64_t *offset)
{
    Dl_info info = {0};
    const bool is_loaded = dladdr((const void *)address, &info);
    if (!symbols->session) {
        *offset = address - (uintptr_t)info.dli_saddr;
        return info.dli_sname;
    }
    /* Find the module by its base, since libdw does not count .bss as part of it. */
    Dwfl_Module *const module =
        libdw.dwfl_addrmodule(symbols->session, is_loaded ? (uintptr_t)info.dli_fbase : address);
    Elf64_Sym symbol = {0};
    const char *const name =
        module ? libdw.dwfl_module_addrinfo(module, address, offset, &symbol, NULL, NULL, NULL)
               : NULL;
    return name && *offset < symbol.st_size ? name : NULL;
}

/*
 * Tries each compilation unit, since clang writes no index of them. Makes *address relative to the
 * module.
 */
static Dwarf_Die *unit_at(const struct symbols *symbols, uint64_t *address)
{
    Dwfl_Module *const module =
        symbols->session ? libdw.dwfl_addrmodule(symbols->session, *address) : NULL;
    uint64_t bias = 0;
    Dwarf_Die *unit = NULL;
    while (module && (unit = libdw.dwfl_module_nextcu(module, unit, &bias)) &&
           libdw.dwarf_haspc(unit, *address - bias) <= 0) {
    }
    *address -= bias;
    return unit;
}

static bool may_hold_functions(Dwarf_Die *die)
{
    const int tag = libdw.dwarf_tag(die);
    /* The standard library is most of a C++ unit, and its symbols name it well enough. */
    const char *const name = tag == DW_TAG_namespace ? libdw.dwarf_diename(die) : NULL;
    return (tag == DW_TAG_namespace && !(name && strcmp(name, "std") == 0)) ||
           tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_subprogram ||
           tag == DW_TAG_lexical_block;
}

/* In C++ a function may lie in a namespace, or in a class within another function, as a lambda's.
 */
static bool find_parent_of_function(Dwarf_Die *unit, uint64_t address, Dwarf_Die *parent)
{
    Dwarf_Die path[MAX_NESTING] = {*unit};
    size_t depth = 1;
    int end = libdw.dwarf_child(unit, &path[1]);
    while (depth > 0) {
        Dwarf_Die *const die = &path[depth];
        if (end) {
            depth--;
            end = depth == 0 || libdw.dwarf_siblingof(&path[depth], &path[depth]);
        } else if (libdw.dwarf_tag(die) == DW_TAG_subprogram &&
                   libdw.dwarf_haspc(die, address) > 0) {
            *parent = path[depth - 1];
            return true;
        } else if (depth + 1 < MAX_NESTING && may_hold_functions(die)) {
            end = libdw.dwarf_child(die, &path[++depth]);
        } else {
            end = libdw.dwarf_siblingof(die, die);
        }
    }
    return false;
}

/* The function at an address and those inlined into it there, outermost first. */
static size_t functions_at(Dwarf_Die *parent, uint64_t address, Dwarf_Die functions[MAX_INLINED])
{
    size_t count = 0;
    Dwarf_Die die;
    for (int end = libdw.dwarf_child(parent, &die); !end && count < MAX_INLINED;) {
        if (libdw.dwarf_haspc(&die, address) <= 0) {
            end = libdw.dwarf_siblingof(&die, &die);
            continue;
        }
        const int tag = libdw.dwarf_tag(&die);
        if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)
            functions[count++] = die;
        end = libdw.dwarf_child(&die, &die);
    }
    return count;
}

static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    uint64_t number = 0;
    (void)libdw.dwarf_formudata(libdw.dwarf_attr(die, name, &attribute), &number);
    return number;
}

static size_t look_up(const struct symbols *symbols, uintptr_t address,
                      struct place places[MAX_INLINED])
{
    uint64_t relative = address;
    Dwarf_Die *const unit = unit_at(symbols, &relative);
    Dwarf_Die functions[MAX_INLINED];
    size_t count = unit ? functions_at(unit, relative, functions) : 0;
    Dwarf_Die parent;
    if (unit && count == 0 && find_parent_of_function(unit, relative, &parent))
        count = functions_at(&parent, relative, functions);
    struct place place = {.address = address};
    Dwarf_Line *const line = unit ? libdw.dwarf_getsrc_die(unit, relative) : NULL;
    Dwarf_Files *files = NULL;
    if (line && libdw.dwarf_lineno(line, &place.line) == 0) {
        place.file = libdw.dwarf_linesrc(line, NULL, NULL);
        (void)libdw.dwarf_getsrcfiles(unit, &files, NULL);
    }
    places[0] = place;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Die *const function = &functions[count - 1 - i];
        place.function = libdw.dwarf_diename(function);
        places[i] = place;
        place.line = (int)number_of(function, DW_AT_call_line);
        place.file = libdw.dwarf_filesrc(files, number_of(function, DW_AT_call_file), NULL, NULL);
    }
    struct place *const outermost = &places[MAX(count, 1) - 1];
    if (!outermost->function)
        outermost->function = symbol_at(symbols, address, &(uint64_t){0});
    return MAX(count, 1);
}

static bool is_in_library(uintptr_t address, const char *name)
{
    Dl_info info;
    return dladdr((const void *)address, &info) && strstr(info.dli_fname, name);
}

static bool is_internal(const struct symbols *symbols, const struct place *place)
{
    static const char *const layers[] = {"base/",    "os/",    "arch/",     "lockfree/", "fiber/",
                                         "core/",    "sync/",  "blocking/", "io/",       "bridge/",
                                         "inspect/", "trace/", "runtime/",  "sim/"};
    if (place->is_interposed || is_in_library(place->address, "libtwill.so") ||
        (place->file && fnmatch("*twill/cxx/*.hpp", place->file, 0) == 0))
        return true;
    /* Linked statically, twill is known by where its sources were. */
    const size_t root = symbols->own_root_length;
    if (!place->file || !symbols->own_source ||
        strncmp(place->file, symbols->own_source, root) != 0)
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(layers); i++) {
        if (strncmp(place->file + root, layers[i], strlen(layers[i])) == 0)
            return true;
    }
    return false;
}

/* libdw ends the process when an allocation fails. It takes up to half of this for the C library.
 */
static bool has_room_for_libdw(void)
{
    const size_t room = (size_t)256 << 20;
    void *const trial = pages_map(room);
    return trial && pages_unmap(trial, room);
}

void symbols_open(struct symbols *symbols)
{
    *symbols = (struct symbols){.session = has_room_for_libdw() ? libdw_open() : NULL};
    struct place places[MAX_INLINED];
    const char *const file = places[look_up(symbols, (uintptr_t)symbols_open, places) - 1].file;
    const char *const name = file ? strstr(file, OWN_NAME) : NULL;
    if (name) {
        symbols->own_source = file;
        symbols->own_root_length = (size_t)(name - file);
    }
}

void symbols_close(struct symbols *symbols)
{
    tdestroy(symbols->known, free);
    libdw_close(symbols->session);
}

static int by_address(const void *a, const void *b)
{
    return COMPARE(*(const uintptr_t *)a, *(const uintptr_t *)b);
}

size_t symbols_places(struct symbols *symbols, uintptr_t address, struct place places[MAX_INLINED])
{
    struct known_address *const *const found = tfind(&address, &symbols->known, by_address);
    if (found) {
        memcpy(places, (*found)->places, (*found)->count * sizeof *places);
        return (*found)->count;
    }
    const size_t count = look_up(symbols, address, places);
    for (size_t i = 0; i < count; i++) {
        places[i].is_interposed = is_in_library(address, "libtwill-libc.so");
        places[i].is_internal = is_internal(symbols, &places[i]);
    }
    struct known_address *const known = memory_alloc(sizeof *known + count * sizeof *places);
    if (known) {
        *known = (struct known_address){address, count};
        memcpy(known->places, places, count * sizeof *places);
        if (!tsearch(known, &symbols->known, by_address))
            free(known);
    }
    return count;
}

void place_describe(struct text *text, const struct place *place)
{
    Dl_info info;
    text_printf(text, "%s", place->function ? place->function : "??");
    if (place->file)
        text_printf(text, " at %s:%d", basename(place->file), place->line);
    else if (dladdr((const void *)place->address, &info))
        text_printf(text, " at %s+%#" PRIxPTR, basename(info.dli_fname),
                    place->address - (uintptr_t)info.dli_fbase);
    else
        text_printf(text, " at %#" PRIxPTR, place->address);
}

uintptr_t symbols_start(const struct symbols *symbols, uintptr_t address)
{
    uint64_t offset = 0;
    return symbol_at(symbols, address, &offset) ? address - offset : 0;
}

static bool table_covers(Dwarf_CFI *(*table_of)(Dwfl_Module *, uint64_t *), Dwfl_Module *module,
                         uintptr_t address)
{
    uint64_t bias = 0;
    Dwarf_CFI *const table = table_of(module, &bias);
    Dwarf_Frame *frame = NULL;
    if (!table || libdw.dwarf_cfi_addrframe(table, address - bias, &frame) != 0)
        return false;
    free(frame);
    return true;
}

bool symbols_can_unwind(const struct symbols *symbols, uintptr_t address)
{
    Dwfl_Module *const module = libdw.dwfl_addrmodule(symbols->session, address);
    return module && (table_covers(libdw.dwfl_module_eh_cfi, module, address) ||
                      table_covers(libdw.dwfl_module_dwarf_cfi, module, address));
}

const char *symbols_function(struct symbols *symbols, uintptr_t address)
{
    struct place places[MAX_INLINED];
    return places[symbols_places(symbols, address, places) - 1].function;
}

void symbols_describe(struct symbols *symbols, struct text *text, const void *object)
{
    uint64_t offset = 0;
    const char *const name = symbol_at(symbols, (uintptr_t)object, &offset);
    if (!name) {
        text_printf(text, "%p", object);
        return;
    }
    /* gcc keeps statics apart by suffixes, as in "lock.0" and "lock.lto_priv.0". */
    text_printf(text, "%.*s", (int)strcspn(name, "."), name);
    if (offset != 0)
        text_printf(text, "+%" PRIu64, offset);
}
