/* Finds data races, by keeping the latest accesses to each byte. An atomic access is a read. */
#include <string.h>

#include "checker.h"

enum { WORD = 8, TABLE_BITS = 14, TABLE_SIZE = 1 << TABLE_BITS };
/* Each byte has one write and a read for each thread. */
enum { MAX_ACCESSES = WORD * (ENGINE_THREADS + 1) };

struct access {
    uint32_t caller; /* the programs are not position-independent, so it fits */
    uint32_t time;
    uint8_t thread;
    uint8_t bytes; /* a bit for each */
    bool is_write;
};

struct word {
    uintptr_t address;
    unsigned count;
    uint16_t atomics[WORD]; /* by first byte */
    struct access accesses[MAX_ACCESSES];
};

static struct word words[TABLE_SIZE / 2];
static unsigned word_count;
static uint16_t table[TABLE_SIZE]; /* 0, or one more than an index into `words` */

static uint16_t *table_entry(uintptr_t address)
{
    size_t at = address / WORD % TABLE_SIZE;
    while (table[at] != 0 && words[table[at] - 1].address != address)
        at = (at + 4099) % TABLE_SIZE;
    return &table[at];
}

void shadow_begin_execution(void)
{
    /* Newest first, so that no entry is cleared before one that probed past it. */
    while (word_count > 0)
        *table_entry(words[--word_count].address) = 0;
}

static struct word *word_at(uintptr_t address)
{
    uint16_t *const entry = table_entry(address);
    if (*entry == 0) {
        if (word_count == TABLE_SIZE / 2)
            model_fail("too much memory in use");
        struct word *const word = &words[word_count];
        word->address = address;
        word->count = 0;
        memset(word->atomics, 0, sizeof word->atomics);
        *entry = (uint16_t)++word_count;
    }
    return &words[*entry - 1];
}

static void record(struct word *word, unsigned bytes, bool is_write, const char *complaint,
                   uintptr_t caller)
{
    const struct model_thread *const self = checked_thread;
    unsigned kept = 0;
    for (unsigned i = 0; i < word->count; i++) {
        struct access earlier = word->accesses[i];
        if ((earlier.bytes & bytes) && (is_write || earlier.is_write) &&
            earlier.time > self->now.of[earlier.thread])
            trace_fail(complaint, caller, earlier.caller);
        if (is_write || (!earlier.is_write && earlier.thread == self->index))
            earlier.bytes &= (uint8_t)~bytes;
        if (earlier.bytes != 0)
            word->accesses[kept++] = earlier;
    }
    word->accesses[kept] = (struct access){(uint32_t)caller, self->now.of[self->index],
                                           (uint8_t)self->index, (uint8_t)bytes, is_write};
    word->count = kept + 1;
    /* An atomic that is overwritten starts a new life. */
    for (unsigned i = 0; is_write && i < WORD; i++) {
        if (bytes >> i & 1)
            word->atomics[i] = 0;
    }
}

static unsigned bytes_from(uintptr_t address, size_t size)
{
    return (size < WORD ? (1U << size) - 1 : 0xffU) << address % WORD & 0xffU;
}

void shadow_access(const void *address, size_t size, bool is_write, uintptr_t caller)
{
    uintptr_t at = (uintptr_t)address;
    if (!checked_thread || size == 0 || !regions_check(at, caller))
        return;
    for (const uintptr_t end = at + size; at < end; at += WORD - at % WORD)
        record(word_at(at - at % WORD), bytes_from(at, end - at), is_write, "data race", caller);
}

uint16_t *shadow_atomic(const void *address, size_t size, uintptr_t caller)
{
    const uintptr_t at = (uintptr_t)address;
    if (!regions_check(at, caller))
        return NULL;
    struct word *const word = word_at(at - at % WORD);
    record(word, bytes_from(at, size), false, "data race", caller);
    return &word->atomics[at % WORD];
}

static void release(struct word *word, uintptr_t caller)
{
    record(word, 0xffU, true, "memory is given up while another thread may use it", caller);
}

void shadow_release(uintptr_t low, uintptr_t high, uintptr_t caller)
{
    if ((high - low) / WORD > word_count) {
        for (unsigned i = 0; i < word_count; i++) {
            if (words[i].address >= low && words[i].address < high)
                release(&words[i], caller);
        }
        return;
    }
    for (uintptr_t at = low; at < high; at += WORD) {
        const unsigned entry = *table_entry(at);
        if (entry != 0)
            release(&words[entry - 1], caller);
    }
}
