/* Collects a directory's names, and turns them into what twill_list_directory gives. */
#ifndef TWILL_IO_FILE_LISTING_H
#define TWILL_IO_FILE_LISTING_H

#include <twill/file.h>

/* Starts as zeros. */
struct listing {
    char *records; /* each is a type's byte, a name and a NUL */
    size_t used;
    size_t room;
    size_t count;
    twill_directory_entry *entries; /* the result: one block, with the names at its end */
};

/* In any order. It skips "." and "..". Returns 0 or -ENOMEM. */
int listing_add(struct listing *listing, const char *name, unsigned char type);

/* Frees the records. Unless `error` is one, it sets `entries` and returns the count, or -ENOMEM. */
ssize_t listing_finish(struct listing *listing, ssize_t error);

#endif
