/*
 * lld's PLT stubs, and much hand-written assembly, have no unwind table. libdw then follows the
 * frame pointer, which ends the backtrace or silently skips the caller. So there we search for the
 * return address. A guess counts only if the tables lead from it to the fiber's entry.
 */
#include "inspect/stopped.h"

#include <string.h>

#include "arch/machine_code.h"
#include "inspect/safe_read.h"

/* These bound the work for one backtrace. The first is the largest frame that is searched. */
enum { SEARCHED_BYTES = 4096, MAX_WALKS = 2048, MAX_FP_GUESSES = 256 };
enum { WORD = sizeof(uint64_t), STACK_ALIGNMENT = 16 };

struct search {
    struct unwinder *unwinder;
    struct registers stopped;
    unsigned walks;
};

static bool is_credible(const struct backtrace *trace)
{
    return trace->is_complete || trace->count == MAX_FRAMES;
}

static bool follows_a_call(uint64_t address, uint64_t *target)
{
    uint8_t code[CALL_SITE_SIZE];
    return safe_read(code, address - sizeof code, sizeof code) &&
           code_ends_in_call(code, address, target);
}

/* From a wrong guess, libdw may take data for a frame and still find its way to the entry. */
static bool try_walk(struct search *search, struct backtrace *trace)
{
    if (search->walks == MAX_WALKS)
        return false;
    search->walks++;
    unwind_walk(search->unwinder, trace);
    bool holds = is_credible(trace);
    for (size_t i = 1; holds && i < trace->count; i++)
        holds = symbols_can_unwind(&search->unwinder->symbols, trace->pcs[i]) ||
                follows_a_call(trace->pcs[i] + 1, &(uint64_t){0});
    return holds;
}

/* A frame pointer points to the next one, further up the stack, so try each word that does. */
static bool walk_by_guessing_fp(struct search *search, struct backtrace *trace)
{
    struct unwinder *const unwinder = search->unwinder;
    struct stack_window *const window = &unwinder->window;
    uint64_t *const fp = &unwinder->registers.values[REGISTER_FP];
    uint64_t next;
    *fp = unwinder->registers.values[REGISTER_SP];
    for (unsigned guesses = 0;
         guesses < MAX_FP_GUESSES && stack_window_read(window, *fp, &next, sizeof next);
         *fp += sizeof next) {
        if (next <= *fp || next > window->top)
            continue;
        if (try_walk(search, trace))
            return true;
        guesses++;
    }
    return false;
}

/* Sets the registers to what they were at the call, if the stack pointer was then `sp`. */
static void step_out(struct search *search, uint64_t return_address, uint64_t sp)
{
    struct registers *const registers = &search->unwinder->registers;
    uint64_t *const fp = &registers->values[REGISTER_FP];
    *registers = search->stopped;
    /* A frame pointer into the routine's own frame points to the caller's. */
    if (*fp >= registers->values[REGISTER_SP] && *fp < sp)
        (void)stack_window_read(&search->unwinder->window, *fp, fp, sizeof *fp);
    registers->pc = return_address - 1;
    registers->values[REGISTER_SP] = sp;
}

/* A routine that puts the frame pointer to other use has saved the caller's, most likely first. */
static bool walk_with_saved_fp(struct search *search, struct backtrace *trace)
{
    struct stack_window *const window = &search->unwinder->window;
    uint64_t *const fp = &search->unwinder->registers.values[REGISTER_FP];
    const uint64_t sp = search->unwinder->registers.values[REGISTER_SP];
    for (uint64_t at = sp - WORD; at >= search->stopped.values[REGISTER_SP]; at -= WORD) {
        if (stack_window_read(window, at, fp, sizeof *fp) && *fp >= sp && *fp < window->top &&
            try_walk(search, trace))
            return true;
    }
    return false;
}

/* `above` is just past where the return address lay. Only a call that pushes it fixes sp there. */
static bool walk_from_caller(struct search *search, uint64_t return_address, uint64_t above,
                             struct backtrace *trace)
{
    const uint64_t first = CALLS_PUSH ? above : round_up(above, STACK_ALIGNMENT);
    const uint64_t last =
        CALLS_PUSH ? above : MIN(first + SEARCHED_BYTES, search->unwinder->window.top);
    for (uint64_t sp = first; sp <= last; sp += STACK_ALIGNMENT) {
        step_out(search, return_address, sp);
        if (try_walk(search, trace))
            return true;
    }
    step_out(search, return_address, first);
    return walk_with_saved_fp(search, trace) || walk_by_guessing_fp(search, trace);
}

/* Unless `callee` is 0, the call must go straight to it. */
static bool try_return_address(struct search *search, uint64_t word, uint64_t above,
                               uint64_t callee, struct backtrace *trace)
{
    const uint64_t address = code_address_stripped(word);
    uint64_t target;
    return symbols_can_unwind(&search->unwinder->symbols, address - 1) &&
           follows_a_call(address, &target) && (!callee || target == callee) &&
           walk_from_caller(search, address, above, trace);
}

static bool try_slot(struct search *search, uint64_t slot, uint64_t callee, struct backtrace *trace)
{
    uint64_t word;
    return slot >= search->stopped.values[REGISTER_SP] &&
           stack_window_read(&search->unwinder->window, slot, &word, sizeof word) &&
           try_return_address(search, word, slot + WORD, callee, trace);
}

/* Where the call left the return address, and where a stub or a leaf keeps it. */
static bool try_as_leaf(struct search *search, uint64_t callee, struct backtrace *trace)
{
    const uint64_t sp = search->stopped.values[REGISTER_SP];
    return CALLS_PUSH
               ? try_slot(search, sp, callee, trace)
               : try_return_address(search, registers_link(&search->stopped), sp, callee, trace);
}

static bool try_own_frame(struct search *search, uint64_t routine, struct backtrace *trace)
{
    uint8_t code[PROLOGUE_SIZE];
    return safe_read(code, routine, sizeof code) && code_sets_frame_pointer(code) &&
           try_slot(search, search->stopped.values[REGISTER_FP] + WORD, 0, trace);
}

static bool try_each_slot(struct search *search, uint64_t callee, struct backtrace *trace)
{
    const uint64_t sp = search->stopped.values[REGISTER_SP];
    for (uint64_t slot = sp; slot < sp + SEARCHED_BYTES; slot += WORD) {
        if (try_slot(search, slot, callee, trace))
            return true;
    }
    return false;
}

/* Finished calls leave return addresses behind, so the better evidence goes first. */
static bool find_caller(struct search *search, struct backtrace *trace)
{
    const uint64_t routine = symbols_start(&search->unwinder->symbols, search->stopped.pc);
    if (routine && (try_as_leaf(search, routine, trace) || try_each_slot(search, routine, trace)))
        return true;
    return try_as_leaf(search, 0, trace) || (routine && try_own_frame(search, routine, trace)) ||
           try_each_slot(search, 0, trace);
}

static bool walk_without_table(struct search *search, struct backtrace *trace)
{
    if (!find_caller(search, trace))
        return false;
    trace->is_complete &= trace->count < MAX_FRAMES;
    trace->count = MIN(trace->count + 1, MAX_FRAMES);
    memmove(trace->pcs + 1, trace->pcs, (trace->count - 1) * sizeof *trace->pcs);
    trace->pcs[0] = search->stopped.pc;
    return true;
}

/* Whether the innermost frame's table, which may be wrong, has led to a caller. */
static bool has_found_caller(const struct backtrace *trace)
{
    return is_credible(trace) ||
           (trace->count > 1 && follows_a_call(trace->pcs[1] + 1, &(uint64_t){0}));
}

const struct backtrace *stopped_backtrace(struct unwinder *unwinder, bool lacks_fp)
{
    if (!unwinder->works)
        return NULL;
    struct search search = {.unwinder = unwinder, .stopped = unwinder->registers};
    struct backtrace trace;
    struct backtrace guess;
    unwind_walk(unwinder, &trace);
    const bool has_table = symbols_can_unwind(&unwinder->symbols, search.stopped.pc);
    bool has_guess =
        has_table && lacks_fp && !is_credible(&trace) && walk_by_guessing_fp(&search, &guess);
    if (!has_guess && !(has_table && has_found_caller(&trace)))
        has_guess = walk_without_table(&search, &guess);
    return unwind_intern(unwinder, has_guess ? &guess : &trace);
}
