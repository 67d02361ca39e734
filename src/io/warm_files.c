#include "io/warm_files.h"

#include "base/random.h"

/* An entry lapses with the period that it was made in, of 2^25 ns: 34 ms. */
enum { PERIOD_BITS = 25, ENTRIES = 256 };

/* Each is a hash of a part and a period. Relaxed, as they are only hints. */
static ATOMIC(uint64_t) entries[ENTRIES];

static uint64_t mix(uint64_t hash, uint64_t value)
{
    return random_next(&(uint64_t){hash ^ value});
}

void warm_files_identify(twill_io *io, const struct stat *status)
{
    const uint64_t file = mix(mix(0, status->st_dev), status->st_ino);
    const uint64_t changed =
        mix((uint64_t)status->st_ctim.tv_sec << 32, (uint64_t)status->st_ctim.tv_nsec);
    io->version_hash = (int)(mix(file, changed) >> 33);
}

static uint64_t key_of(const twill_io *io, off_t at, size_t n)
{
    const uint64_t period = (uint64_t)worker_clock(this_worker()) >> PERIOD_BITS;
    return mix(mix(mix(period << 32, (uint64_t)io->version_hash), (uint64_t)at), n);
}

bool warm_files_has(const twill_io *io, off_t at, size_t n)
{
    const uint64_t key = key_of(io, at, n);
    return io->version_hash >= 0 && load_relaxed(&entries[key % ENTRIES]) == key;
}

void warm_files_add(const twill_io *io, off_t at, size_t n)
{
    const uint64_t key = key_of(io, at, n);
    if (io->version_hash >= 0)
        store_relaxed(&entries[key % ENTRIES], key);
}
