/* Threads of the add-on's own. The program's twill_blocking jobs cannot hold these up. */
#ifndef TWILL_LIB_TLS_THREAD_H
#define TWILL_LIB_TLS_THREAD_H

/*
 * Starts a detached thread that blocks every signal. Returns 0, -EAGAIN, or -ENOTSUP in a
 * simulation. `run` has to call OPENSSL_thread_stop before it says that it is done, since the
 * process may then exit at once.
 */
int tls_thread_start(void *(*run)(void *), void *arg);

#endif
