/* The free blocks that <twill.hpp> keeps on a worker's thread: see <twill/cxx/support.h>. */
#ifndef TWILL_FIBER_CXX_BLOCKS_H
#define TWILL_FIBER_CXX_BLOCKS_H

/* Lets the calling thread keep blocks. */
void cxx_blocks_open(void);
/* Frees its blocks, and leaves it no room for more. */
void cxx_blocks_close(void);
/* The same after a fork, but it frees nothing: that would copy pages, and the heap may be locked.
 */
void cxx_blocks_forget(void);

#endif
