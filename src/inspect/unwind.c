#include "inspect/unwind.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "arch/context.h"
#include "base/memory.h"
#include "base/random.h"
#include "inspect/safe_read.h"

/* context_start makes its call within this many bytes. */
enum { ENTRY_CODE_SIZE = 96 };
enum { SMALL_READ = 4096, MAX_CACHE_PROBES = 16 };

bool stack_window_move(struct stack_window *window, uintptr_t start, size_t most)
{
    const size_t length = MIN(window->top - start, most);
    const bool moved =
        start >= window->limit && start < window->top && safe_read(window->bytes, start, length);
    window->start = start;
    window->length = moved ? length : 0;
    return moved;
}

bool stack_window_read(struct stack_window *window, uintptr_t address, void *to, size_t size)
{
    if (address < window->start || address - window->start > window->length ||
        address - window->start + size > window->length) {
        if (!stack_window_move(window, address, SMALL_READ) || size > window->length)
            return false;
    }
    memcpy(to, window->bytes + (address - window->start), size);
    return true;
}

static pid_t next_thread(Dwfl *session, void *unwinder, void **thread_arg)
{
    (void)session;
    const bool is_first = !*thread_arg;
    *thread_arg = unwinder;
    return is_first;
}

static bool read_word(Dwfl *session, uint64_t address, uint64_t *word, void *arg)
{
    struct unwinder *const unwinder = arg;
    (void)session;
    if (!stack_window_read(&unwinder->window, address, word, sizeof *word))
        return false;
    /* Any word may be a signed return address. Stripping does not harm the other pointers. */
    *word = code_address_stripped(*word);
    unwinder->reads[unwinder->read_count++ % KEPT_READS] = (struct stack_read){address, *word};
    return true;
}

/* How far below the stack's top libdw has just read this return address; 0 if it did not. */
static uint32_t slot_of(const struct unwinder *unwinder, uint64_t pc)
{
    for (size_t age = 1; age <= KEPT_READS; age++) {
        const struct stack_read *const read =
            &unwinder->reads[(unwinder->read_count - age) % KEPT_READS];
        if (read->word == pc)
            return (uint32_t)(unwinder->window.top - read->address);
    }
    return 0;
}

static bool give_registers(Dwfl_Thread *thread, void *unwinder)
{
    const struct registers *const registers = &((struct unwinder *)unwinder)->registers;
    libdw.dwfl_thread_state_register_pc(thread, registers->pc);
    /* GNU ld's table for a PLT computes with the program counter. */
    if (PC_HAS_NUMBER &&
        !libdw.dwfl_thread_state_registers(thread, REGISTER_COUNT, 1, &registers->pc))
        return false;
    return libdw.dwfl_thread_state_registers(thread, 0, REGISTER_COUNT, registers->values);
}

struct walk {
    const struct unwinder *unwinder;
    struct backtrace *trace;
};

static int add_frame(Dwfl_Frame *frame, void *arg)
{
    const struct walk *const walk = arg;
    struct backtrace *const trace = walk->trace;
    uint64_t pc;
    if (!libdw.dwfl_frame_pc(frame, &pc, NULL))
        return 1;
    trace->is_complete = trace->count > 0 && (pc - (uintptr_t)context_start < ENTRY_CODE_SIZE ||
                                              (pc && pc == walk->unwinder->entry_pc));
    if (trace->is_complete)
        return 1;
    trace->pcs[trace->count] = pc - (trace->count > 0);
    trace->slots[trace->count] = slot_of(walk->unwinder, pc);
    return ++trace->count == MAX_FRAMES;
}

void unwind_walk(struct unwinder *unwinder, struct backtrace *trace)
{
    *trace = (struct backtrace){0};
    (void)libdw.dwfl_getthread_frames(unwinder->symbols.session, 1, add_frame,
                                      &(struct walk){unwinder, trace});
}

struct unwinder *unwinder_new(void)
{
    static const Dwfl_Thread_Callbacks callbacks = {
        .next_thread = next_thread,
        .memory_read = read_word,
        .set_initial_registers = give_registers,
    };
    struct unwinder *const unwinder = memory_zeroed(1, sizeof *unwinder);
    if (!unwinder)
        return NULL;
    unwinder->waits_until = TWILL_FOREVER;
    symbols_open(&unwinder->symbols);
    Dwfl *const session = unwinder->symbols.session;
    unwinder->works =
        session && libdw.dwfl_attach_state(session, NULL, getpid(), &callbacks, unwinder);
    return unwinder;
}

void unwinder_delete(struct unwinder *unwinder)
{
    tdestroy(unwinder->backtraces, free);
    symbols_close(&unwinder->symbols);
    free(unwinder);
}

static int by_frames(const void *a, const void *b)
{
    return memcmp(((const struct backtrace *)a)->pcs, ((const struct backtrace *)b)->pcs,
                  MAX_FRAMES * sizeof(uint64_t));
}

static uint64_t user_hash_of(struct symbols *symbols, const struct backtrace *trace)
{
    uint64_t hash = 1;
    for (size_t i = 0; i < trace->count; i++) {
        struct place places[MAX_INLINED];
        if (!places[symbols_places(symbols, trace->pcs[i], places) - 1].is_internal)
            hash = random_next(&(uint64_t){hash ^ trace->pcs[i]});
    }
    return hash;
}

struct backtrace *unwind_intern(struct unwinder *unwinder, const struct backtrace *trace)
{
    struct backtrace *const copy = trace->count > 0 ? memory_alloc(sizeof *copy) : NULL;
    if (!copy)
        return NULL;
    *copy = *trace;
    copy->user_hash = user_hash_of(&unwinder->symbols, trace);
    struct backtrace *const *const found = tsearch(copy, &unwinder->backtraces, by_frames);
    if (!found || *found != copy)
        free(copy);
    return found ? *found : NULL;
}

static bool holds_return_to(struct stack_window *window, uintptr_t slot, uint64_t pc)
{
    uint64_t word;
    return stack_window_read(window, slot, &word, sizeof word) &&
           code_address_stripped(word) == pc + 1;
}

/*
 * Unwinding is slow, and most fibers are alike. A stack as deep as a known one, with the same
 * return addresses in the same places, has the same backtrace.
 */
static const struct backtrace *cache_find(struct unwinder *unwinder, size_t depth)
{
    struct stack_window *const window = &unwinder->window;
    const struct backtrace *known = unwinder->cache[depth / 16 % CACHE_BUCKETS];
    for (unsigned tried = 0; known && tried < MAX_CACHE_PROBES; tried++) {
        size_t alike = 0;
        while (known->depth == depth && alike < known->count &&
               holds_return_to(window, window->top - known->slots[alike], known->pcs[alike]))
            alike++;
        if (alike == known->count)
            return known;
        known = known->next_in_bucket;
    }
    return NULL;
}

static void cache_add(struct unwinder *unwinder, struct backtrace *trace, size_t depth)
{
    trace->depth = depth;
    trace->next_in_bucket = unwinder->cache[depth / 16 % CACHE_BUCKETS];
    unwinder->cache[depth / 16 % CACHE_BUCKETS] = trace;
}

const struct backtrace *unwind_suspended(struct unwinder *unwinder, uintptr_t sp, uintptr_t top)
{
    struct stack_window *const window = &unwinder->window;
    window->limit = sp;
    window->top = top;
    window->length = 0;
    uint64_t saved[CONTEXT_WORDS];
    if (!unwinder->works || !stack_window_read(window, sp, saved, sizeof saved))
        return NULL;
    const struct backtrace *const known = cache_find(unwinder, top - sp);
    if (known)
        return known;
    unwinder->registers = registers_of_context(saved, sp);
    struct backtrace trace;
    unwind_walk(unwinder, &trace);
    trace.pcs[0]--;
    trace.slots[0] = (uint32_t)(top - sp - CONTEXT_RETURN_WORD * sizeof *saved);
    struct backtrace *const kept = unwind_intern(unwinder, &trace);
    if (kept && kept->depth == 0)
        cache_add(unwinder, kept, top - sp);
    return kept;
}
