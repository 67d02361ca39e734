/* The namespaces that the threads of one process can differ in. Neither call touches errno. */
#ifndef TWILL_OS_NAMESPACES_H
#define TWILL_OS_NAMESPACES_H

#include <sys/types.h>

enum { NAMESPACE_KINDS = 5 };

/* Inode numbers only: they hold no descriptor, and keep no namespace alive. 0 is unknown. */
struct namespaces {
    ino_t ids[NAMESPACE_KINDS];
};

/* All are unknown without /proc, and for a thread that lacks the right to change them. */
void namespaces_of_thread(struct namespaces *out);

/* Moves the calling thread into each of them that some thread of the process is still in. */
void namespaces_enter(const struct namespaces *wanted);

#endif
