/* Internal: what libtwill keeps for <twill.hpp>. Programs have that inlined, so this is stable. */
#ifndef TWILL_CXX_SUPPORT_H
#define TWILL_CXX_SUPPORT_H

#include <twill/fiber.h>
#include <twill/scope.h>

/* On classes whose layout has changed, and what returns one, so that no linker mixes versions. */
#define TWILL_CXX_LAYOUT_ [[gnu::abi_tag("v2")]]

/*
 * On what starts a fiber. Once that is inlined, a dump gives the caller's line for the spawn. GCC
 * does so by itself when it optimises, and would refuse to be forced in a caller for another CPU.
 */
#ifdef __clang__
#define TWILL_CXX_SPAWNS_ __attribute__((always_inline))
#else
#define TWILL_CXX_SPAWNS_
#endif

TWILL_BEGIN_DECLS

/*
 * A worker's free blocks of one size. They came from malloc, and each begins with the address of
 * the next. There is no room on a plain thread, nor while a tool watches the worker: a simulation
 * has to track each block, and to a sanitizer one that two fibers use in turn is a race.
 */
typedef struct twill_cxx_block_list {
    void *first;
    size_t room; /* in bytes */
} twill_cxx_block_list;

enum { TWILL_CXX_BLOCK_SIZES = 3 };

extern __attribute__((tls_model("initial-exec"))) __attribute__((
    visibility("default"))) __thread twill_cxx_block_list twill_cxx_blocks[TWILL_CXX_BLOCK_SIZES];

/*
 * As twill_spawn_with, for an argument that begins with the place for the handle. In a simulation
 * it is then tracked with the handle, since another host may join the fiber after a crash.
 */
TWILL_API int twill_cxx_spawn(twill_fiber **arg, twill_fn fn, const twill_fiber_options *options);

/* Leaves a word for the caller's joiner, or with its scope. False if the scope has one already. */
TWILL_API bool twill_cxx_leave(void *word);

/*
 * Results that say what the fiber has left for its joiner or its scope. They are far from any
 * errno. A continuation gets -ECANCELED in their place, and its own result does not replace them.
 */
enum { TWILL_CXX_THREW = INT32_MIN + 1, TWILL_CXX_NEGATIVE };

/* What twill_join returns and stores. It fits two registers. */
typedef struct twill_cxx_ending {
    int result;
    int error;
    void *word; /* if the result says that it left one */
} twill_cxx_ending;

TWILL_API twill_cxx_ending twill_cxx_join(twill_fiber *fiber, twill_time deadline);

/* The start of a child's argument, from malloc. If it never runs, the close calls `discard`. */
typedef struct twill_cxx_child {
    struct twill_cxx_child *next; /* the library's */
    void (*discard)(struct twill_cxx_child *unrun);
} twill_cxx_child;

/* As twill_scope_spawn_with. After a failure, arg is still the caller's. */
TWILL_API int twill_cxx_scope_spawn(twill_scope *scope, twill_fn fn, twill_cxx_child *arg,
                                    const twill_fiber_options *options, twill_time deadline);

/* The word that a child has left, or NULL, as for a NULL scope. */
TWILL_API void *twill_cxx_scope_word(twill_scope *scope);

/* As twill_scope_close, and stores that word. It stops the process unless the opener calls it. */
TWILL_API int twill_cxx_scope_close(twill_scope *scope, void **word);

TWILL_END_DECLS

#endif
