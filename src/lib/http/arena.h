/* Memory that lasts as long as one message, and is freed all at once. Zero is an empty arena. */
#ifndef TWILL_HTTP_ARENA_H
#define TWILL_HTTP_ARENA_H

#include <stdalign.h>
#include <stddef.h>

#define ARENA_ALIGNMENT alignof(void *)

struct arena {
    char *next;
    size_t room; /* a multiple of the alignment */
    struct arena_block *blocks;
};

/* An arena that uses up the caller's words before it turns to the heap. */
static inline struct arena arena_over(void **words, size_t count)
{
    return (struct arena){(char *)words, count * sizeof *words, NULL};
}

void *arena_alloc_slow(struct arena *arena, size_t size);

/* NULL if there is no memory, as for the others. */
static inline void *arena_alloc(struct arena *arena, size_t size)
{
    if (size >= arena->room)
        return arena_alloc_slow(arena, size);
    const size_t taken = (size + ARENA_ALIGNMENT - 1) & ~(ARENA_ALIGNMENT - 1);
    arena->next += taken;
    arena->room -= taken;
    return arena->next - taken;
}

/* The copy has a NUL after it. */
char *arena_copy(struct arena *arena, const void *bytes, size_t size);

/* Leaves it empty. */
void arena_free(struct arena *arena);

#endif
