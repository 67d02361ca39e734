#include "os/exceptions.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>

#include "base/atomic.h"
#include "base/memory.h"
#include "base/race.h"
#include "os/elf_symbol.h"

#define GETTER_NAME "__cxa_get_globals"
/* Matches no thread, so each switch checks every C++ runtime. */
#define NO_GENERATION UINTPTR_MAX

typedef struct exception_record *(*record_getter)(void);

/* If this is there, libraries that are loaded later bind to it too, and no search is needed. */
WEAK struct exception_record *__cxa_get_globals(void);

/* Filled from the front, and never cleared. */
static ATOMIC(record_getter) getters[MAX_CXX_RUNTIMES];
/* How far the last complete search reached, by the loader's two counts. */
static ATOMIC(uintptr_t) searched_generation;
static ATOMIC(unsigned long long) searched_loads;

struct search {
    unsigned long long loads;
    bool found;
    char *path; /* on the heap; NULL if there was no memory */
};

static record_getter getter_at(unsigned index)
{
    /* Pairs with add_getter: the library is ready to be called. */
    return index < MAX_CXX_RUNTIMES ? load_acquire(&getters[index]) : NULL;
}

static void add_getter(record_getter getter)
{
    for (unsigned i = 0; i < MAX_CXX_RUNTIMES; i++) {
        record_getter seen = NULL;
        /* Pairs with getter_at. */
        if (cas(&getters[i], &seen, getter, RELEASE) || seen == getter)
            return;
    }
}

static bool is_known(uintptr_t address)
{
    for (unsigned i = 0; getter_at(i); i++) {
        if ((uintptr_t)getter_at(i) == address)
            return true;
    }
    return false;
}

static int stop_at_unknown_runtime(struct dl_phdr_info *module, size_t size, void *arg)
{
    (void)size;
    struct search *const search = arg;
    search->loads = module->dlpi_adds;
    /* Pairs with the store in search_libraries: what that search found is in `getters`. */
    if (search->loads == load_acquire(&searched_loads))
        return 1;
    const uintptr_t address = module->dlpi_tls_modid ? elf_symbol_find(module, GETTER_NAME) : 0;
    search->found = address && !is_known(address);
    if (search->found)
        search->path = memory_copy_text(module->dlpi_name);
    return search->found;
}

/* Opening it waits until it is fully loaded, and keeps it so. */
static void adopt_runtime(const char *path)
{
    void *const library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    const record_getter getter =
        library ? (record_getter)(uintptr_t)dlsym(library, GETTER_NAME) : NULL;
    if (getter)
        add_getter(getter);
}

/* False if it ran out of memory. One at a time, since dlopen must not be called during the walk. */
static bool search_libraries(void)
{
    for (unsigned i = 0; i < MAX_CXX_RUNTIMES; i++) {
        struct search search = {0};
        (void)dl_iterate_phdr(stop_at_unknown_runtime, &search);
        if (!search.found) {
            /* Pairs with stop_at_unknown_runtime. */
            store_release(&searched_loads, search.loads);
            break;
        }
        if (!search.path)
            return false;
        adopt_runtime(search.path);
        free(search.path);
    }
    return true;
}

COLD void exceptions_find_runtimes(void)
{
    const int saved = errno;
    const uintptr_t generation = tls_generation();
    if (__cxa_get_globals)
        add_getter(__cxa_get_globals);
    /* Pairs with has_searched. Lowering it in a race only causes one more search. */
    if (__cxa_get_globals || search_libraries())
        store_release(&searched_generation, generation);
    errno = saved;
}

static bool has_searched(uintptr_t generation)
{
    /* Pairs with exceptions_find_runtimes: what it found is in `getters`. */
    return likely(generation <= load_acquire(&searched_generation));
}

void exceptions_notice_loads(void)
{
    if (!has_searched(tls_generation()))
        exceptions_find_runtimes();
}

void exceptions_update_watch(struct exception_watch *watch)
{
    if (unlikely(getter_at(watch->runtimes)))
        watch->generation = NO_GENERATION;
}

void exceptions_take(struct exception_watch *watch, struct saved_exceptions *out)
{
    static const struct exception_record none;
    /* Read first: the calls below may move it past libraries that have not been searched. */
    const uintptr_t generation = tls_generation();
    exceptions_notice_loads();
    const bool is_complete = has_searched(generation);
    watch->record = &none;
    out->count = 0;
    for (record_getter getter; (getter = getter_at(out->count)); out->count++) {
        struct exception_record *const record = getter();
        out->records[out->count] = *record;
        *record = none;
        watch->record = record;
    }
    watch->runtimes = out->count;
    watch->generation = is_complete && out->count <= 1 ? generation : NO_GENERATION;
}

void exceptions_restore(const struct saved_exceptions *saved)
{
    for (unsigned i = 0; i < saved->count; i++)
        *getter_at(i)() = saved->records[i];
}
