/*
 * A deadline for a stretch of the caller's own code.
 *
 * Once it has passed, the caller counts as cancelled until the stretch ends: its calls give
 * -ECANCELED, on entry too, and twill_cancelled is true. So code that cleans up after cancellation
 * needs no change. It also cancels twill_blocking jobs, and the scopes that are opened or closed
 * inside.
 *
 * As with cancellation, a TWILL_NOWAIT call is spared. Stretches nest, and the earliest deadline
 * counts. A shield holds off the stretches around it, and not those inside it, which is how to put
 * a limit on cleaning up. End a shield in the stretch that it began in.
 */
#ifndef TWILL_DEADLINE_H
#define TWILL_DEADLINE_H

#include <twill/base.h>
#include <twill/time.h>

TWILL_BEGIN_DECLS

/** What twill_deadline_end needs. It is usually a local variable. */
typedef struct {
    uintptr_t private_[4];
} twill_deadline;

/** Begins a stretch. It cannot fail. Any that is left open ends with the fiber's function. */
TWILL_API void twill_deadline_begin(twill_deadline *stretch, twill_time deadline);

/**
 * Ends the innermost stretch, and returns `result`, which is that of the code inside. But if that
 * is -ECANCELED, and this stretch's deadline was the only cause, it returns -ETIMEDOUT.
 *
 * For any stretch but the innermost, the process stops with a message.
 */
TWILL_API int twill_deadline_end(twill_deadline *stretch, int result);

TWILL_END_DECLS

#endif
