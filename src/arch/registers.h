/* A stopped thread's or a suspended fiber's registers, numbered as DWARF numbers them. */
#ifndef TWILL_ARCH_REGISTERS_H
#define TWILL_ARCH_REGISTERS_H

#include <ucontext.h>

#include "base/compiler.h"

/*
 * CALLS_PUSH: a call puts its return address on the stack, and not in a register.
 * PC_HAS_NUMBER: unwind tables know the program counter as register REGISTER_COUNT.
 * RED_ZONE: how many bytes below the stack pointer may still be in use.
 */
#if defined(__x86_64__)
enum { REGISTER_FP = 6, REGISTER_SP = 7, REGISTER_COUNT = 16, CONTEXT_WORDS = 7 };
enum { CONTEXT_RETURN_WORD = 6, CALLS_PUSH = 1, PC_HAS_NUMBER = 1, RED_ZONE = 128 };
#else
enum { REGISTER_FP = 29, REGISTER_SP = 31, REGISTER_COUNT = 32, CONTEXT_WORDS = 20 };
enum { CONTEXT_RETURN_WORD = 1, CALLS_PUSH = 0, PC_HAS_NUMBER = 0, RED_ZONE = 0 };
#endif

struct registers {
    uint64_t pc;
    uint64_t values[REGISTER_COUNT];
};

/* `saved` is a copy of what a suspended context has at `sp`. */
struct registers registers_of_context(const uint64_t saved[CONTEXT_WORDS], uint64_t sp);
struct registers registers_of_signal(const ucontext_t *context);
/* The link register, or 0 if the processor has none. */
uint64_t registers_link(const struct registers *registers);

/* A return address without its signature, if it has one. */
uint64_t code_address_stripped(uint64_t address);

#endif
