#include "arch/registers.h"

#if defined(__x86_64__)

struct registers registers_of_context(const uint64_t saved[CONTEXT_WORDS], uint64_t sp)
{
    static const uint8_t numbers[] = {15, 14, 13, 12, 3, REGISTER_FP};
    struct registers registers = {.pc = saved[CONTEXT_RETURN_WORD]};
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++)
        registers.values[numbers[i]] = saved[i];
    registers.values[REGISTER_SP] = sp + CONTEXT_WORDS * sizeof *saved;
    return registers;
}

struct registers registers_of_signal(const ucontext_t *context)
{
    static const uint8_t places[REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
        REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
    };
    struct registers registers = {.pc = (uint64_t)context->uc_mcontext.gregs[REG_RIP]};
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        registers.values[i] = (uint64_t)context->uc_mcontext.gregs[places[i]];
    return registers;
}

uint64_t registers_link(const struct registers *registers)
{
    (void)registers;
    return 0;
}

uint64_t code_address_stripped(uint64_t address)
{
    return address;
}

#else

struct registers registers_of_context(const uint64_t saved[CONTEXT_WORDS], uint64_t sp)
{
    struct registers registers = {.pc = code_address_stripped(saved[CONTEXT_RETURN_WORD])};
    registers.values[REGISTER_FP] = saved[0];
    registers.values[30] = registers.pc;
    for (size_t i = 0; i < 10; i++)
        registers.values[19 + i] = saved[2 + i];
    registers.values[REGISTER_SP] = sp + CONTEXT_WORDS * sizeof *saved;
    return registers;
}

struct registers registers_of_signal(const ucontext_t *context)
{
    struct registers registers = {.pc = context->uc_mcontext.pc};
    for (size_t i = 0; i < REGISTER_SP; i++)
        registers.values[i] = context->uc_mcontext.regs[i];
    registers.values[REGISTER_SP] = context->uc_mcontext.sp;
    return registers;
}

uint64_t registers_link(const struct registers *registers)
{
    return registers->values[30];
}

uint64_t code_address_stripped(uint64_t address)
{
    register uint64_t link __asm__("x30") = address;
    __asm__("hint 7" : "+r"(link)); /* xpaclri */
    return link;
}

#endif
