#include "arch/machine_code.h"

#include <string.h>

static uint32_t last_word(const uint8_t code[CALL_SITE_SIZE])
{
    uint32_t word;
    memcpy(&word, code + CALL_SITE_SIZE - sizeof word, sizeof word);
    return word;
}

#if defined(__x86_64__)

enum { DIRECT_CALL = 0xe8, DIRECT_LENGTH = 5, INDIRECT_GROUP = 0xff, INDIRECT_CALL = 2 };

/* From its ModRM byte, and the SIB byte if that calls for one. Prefixes are not counted. */
static size_t indirect_length(uint8_t modrm, uint8_t sib)
{
    const unsigned mode = modrm >> 6;
    const bool has_sib = mode != 3 && (modrm & 7) == 4;
    const bool has_no_base = mode == 0 && ((has_sib ? sib : modrm) & 7) == 5;
    const size_t displacement = mode == 2 || has_no_base ? 4 : mode == 1;
    return 2 + (size_t)has_sib + displacement;
}

bool code_ends_in_call(const uint8_t code[CALL_SITE_SIZE], uint64_t address, uint64_t *target)
{
    const bool is_direct = code[CALL_SITE_SIZE - DIRECT_LENGTH] == DIRECT_CALL;
    *target = is_direct ? address + (uint64_t)(int64_t)(int32_t)last_word(code) : 0;
    for (size_t length = 2; !is_direct && length < CALL_SITE_SIZE; length++) {
        const uint8_t *const at = code + CALL_SITE_SIZE - length;
        if (at[0] == INDIRECT_GROUP && (at[1] >> 3 & 7) == INDIRECT_CALL &&
            indirect_length(at[1], length > 2 ? at[2] : 0) == length)
            return true;
    }
    return is_direct;
}

bool code_sets_frame_pointer(const uint8_t code[PROLOGUE_SIZE])
{
    static const uint8_t push_rbp_mov_rsp_rbp[] = {0x55, 0x48, 0x89, 0xe5};
    return memmem(code, PROLOGUE_SIZE, push_rbp_mov_rsp_rbp, sizeof push_rbp_mov_rsp_rbp) != NULL;
}

#else

bool code_ends_in_call(const uint8_t code[CALL_SITE_SIZE], uint64_t address, uint64_t *target)
{
    const uint32_t instruction = last_word(code);
    const bool is_bl = (instruction & 0xfc000000U) == 0x94000000U;
    const bool is_blr = (instruction & 0xfefff000U) == 0xd63f0000U; /* authenticating or not */
    /* The low 26 bits count instructions, and are signed. */
    const int64_t offset = (int32_t)(instruction << 6) / 16;
    *target = is_bl ? address - sizeof instruction + (uint64_t)offset : 0;
    return is_bl || is_blr;
}

bool code_sets_frame_pointer(const uint8_t code[PROLOGUE_SIZE])
{
    static const uint32_t mov_x29_sp = 0x910003fdU;
    return memmem(code, PROLOGUE_SIZE, &mov_x29_sp, sizeof mov_x29_sp) != NULL;
}

#endif
