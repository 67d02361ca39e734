/* C++ code for tests that are written in C. It calls nothing of twill's itself. */
#ifndef TWILL_TESTS_HANDLERS_H
#define TWILL_TESTS_HANDLERS_H

#include <stdbool.h>

struct handlers {
    /* Throws, and calls `wait` while unwinding and while handling. True if nothing was mixed up. */
    bool (*keeps_its_exceptions)(void (*wait)(void));
    bool (*has_no_exception)(void);
};

#ifdef __cplusplus
extern "C" const struct handlers cxx_handlers;
#else
extern const struct handlers cxx_handlers;
#endif

#endif
