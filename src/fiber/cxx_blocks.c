#include "fiber/cxx_blocks.h"

#include <stdlib.h>

#include <twill/cxx/support.h>

#include "arch/thread_local.h"
#include "base/tuning.h"

NAMED_IN_ASSEMBLY FRESH_THREAD_LOCAL twill_cxx_block_list twill_cxx_blocks[TWILL_CXX_BLOCK_SIZES];

void cxx_blocks_open(void)
{
    for (size_t i = 0; i < TWILL_CXX_BLOCK_SIZES; i++)
        twill_cxx_blocks[i].room = CXX_BLOCK_BYTES_KEPT;
}

void cxx_blocks_close(void)
{
    for (size_t i = 0; i < TWILL_CXX_BLOCK_SIZES; i++) {
        for (void *block = twill_cxx_blocks[i].first, *next; block; block = next) {
            next = *(void **)block;
            free(block);
        }
    }
    cxx_blocks_forget();
}

void cxx_blocks_forget(void)
{
    for (size_t i = 0; i < TWILL_CXX_BLOCK_SIZES; i++)
        twill_cxx_blocks[i] = (twill_cxx_block_list){NULL, 0};
}
