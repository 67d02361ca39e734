/* Names for addresses. Without libdw or debug information, only symbols and offsets are known. */
#ifndef TWILL_INSPECT_SYMBOLS_H
#define TWILL_INSPECT_SYMBOLS_H

#include "inspect/libdw.h"
#include "inspect/text.h"

enum { MAX_INLINED = 16 };

/* One source-level frame. Its strings last as long as the symbols do. */
struct place {
    uintptr_t address;
    const char *function; /* these two may be NULL */
    const char *file;
    int line;
    bool is_internal;   /* twill's own */
    bool is_interposed; /* libtwill-libc's, and so internal too */
};

struct symbols {
    Dwfl *session; /* NULL without libdw */
    const char *own_source;
    size_t own_root_length;
    void *known; /* a search tree of what has been looked up */
};

void symbols_open(struct symbols *symbols);
void symbols_close(struct symbols *symbols);

/* The frames at a code address, innermost first. Returns their number, which is at least 1. */
size_t symbols_places(struct symbols *symbols, uintptr_t address, struct place places[MAX_INLINED]);
void place_describe(struct text *text, const struct place *place);

/* Where the symbol that covers an address starts, or 0. */
uintptr_t symbols_start(const struct symbols *symbols, uintptr_t address);
/* Whether an unwind table covers an address. It needs a session. */
bool symbols_can_unwind(const struct symbols *symbols, uintptr_t address);

/* The function that starts at an address, or NULL. */
const char *symbols_function(struct symbols *symbols, uintptr_t address);
/* Adds a variable's or a function's name, or else the address. */
void symbols_describe(struct symbols *symbols, struct text *text, const void *object);

#endif
