/*
 * The folder in which runs take place. Each finds the same things in it:
 *
 *     data      a file of ten blocks and a bit
 *     empty     a file with nothing in it
 *     folder    a directory
 *     link      a symbolic link to data
 *     dangling  a symbolic link to missing, which is not there
 *     fifo      a FIFO
 */
#ifndef TWILL_TESTS_DIFFERENTIAL_FOLDER_H
#define TWILL_TESTS_DIFFERENTIAL_FOLDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct path {
    char text[512];
};

/* Lets this process mount a disk of its own, if it may. Call it before any thread has started. */
void folder_enter_namespace(void);

/* Makes it on a small tmpfs, or else where O_DIRECT works. False if there can be no small disk. */
bool folder_make(bool on_small_disk);
void folder_remove(void);

/* Before and after each run. */
void folder_fill(void);
void folder_empty(void);

/* An absolute name stays as it is. */
struct path folder_path(const char *name);

/* Sums up the name, size and bytes of every file. */
uint64_t folder_digest(void);

/* These are for the small disk. On any other, the free space is given as 0. */
uint64_t folder_free_blocks(void);
void folder_leave_space(size_t bytes);

/* open(2), but it does not wait for a FIFO's other end. Returns the descriptor or an error. */
int open_without_waiting(const char *path, int flags);

#endif
