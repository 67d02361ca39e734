/* Recognizes a few instructions, for backtraces through code that has no unwind table. */
#ifndef TWILL_ARCH_MACHINE_CODE_H
#define TWILL_ARCH_MACHINE_CODE_H

#include "base/compiler.h"

enum { CALL_SITE_SIZE = 8, PROLOGUE_SIZE = 16 };

/*
 * `code` is a copy of the bytes that end at `address`. False if no call ends there. *target is
 * where it goes, or 0 if it is indirect.
 */
bool code_ends_in_call(const uint8_t code[CALL_SITE_SIZE], uint64_t address, uint64_t *target);

/* Whether a routine that starts with these bytes points the frame pointer at its own frame. */
bool code_sets_frame_pointer(const uint8_t code[PROLOGUE_SIZE]);

#endif
