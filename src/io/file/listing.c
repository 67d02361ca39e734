#include "io/file/listing.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

int listing_add(struct listing *listing, const char *name, unsigned char type)
{
    if (!strcmp(name, ".") || !strcmp(name, ".."))
        return 0;
    const size_t name_size = strlen(name) + 1;
    const size_t needed = listing->used + 1 + name_size;
    if (needed > listing->room) {
        char *const larger = memory_resize(listing->records, 2 * needed);
        if (!larger)
            return -ENOMEM;
        listing->records = larger;
        listing->room = 2 * needed;
    }
    listing->records[listing->used] = (char)type;
    memcpy(listing->records + listing->used + 1, name, name_size);
    listing->used = needed;
    listing->count++;
    return 0;
}

static int compare_names(const void *left, const void *right)
{
    const twill_directory_entry *const a = left;
    const twill_directory_entry *const b = right;
    return strcmp(a->name, b->name);
}

static ssize_t make_entries(struct listing *listing)
{
    const size_t count = listing->count;
    twill_directory_entry *const entries =
        memory_alloc((count + 1) * sizeof *entries + listing->used);
    if (!entries)
        return -ENOMEM;
    const char *record =
        count > 0 ? memcpy(entries + count + 1, listing->records, listing->used) : NULL;
    for (size_t i = 0; i < count; i++) {
        entries[i] = (twill_directory_entry){record + 1, (unsigned char)*record};
        record += strlen(record + 1) + 2;
    }
    entries[count] = (twill_directory_entry){0};
    qsort(entries, count, sizeof *entries, compare_names);
    listing->entries = entries;
    return (ssize_t)count;
}

ssize_t listing_finish(struct listing *listing, ssize_t error)
{
    const ssize_t result = error < 0 ? error : make_entries(listing);
    free(listing->records);
    return result;
}
