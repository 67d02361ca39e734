/* Running code in a child process: code that must die, or that changes the process for good. */
#ifndef TWILL_TESTS_CHILD_H
#define TWILL_TESTS_CHILD_H

/* How a child ended, and the start of what it wrote. */
struct test_child {
    int exit_code; /* -1 if a signal ended it */
    int signal;    /* 0 if it exited */
    char out[16384];
    char err[16384];
};

/*
 * Forks, runs body under a watchdog of its own, and waits for the child. Call it from the main
 * thread, with no runtime running: sanitizers refuse new threads after a threaded fork.
 */
void test_fork(struct test_child *child, void (*body)(void));

/* Runs a program, found as execvp does, and waits for it. argv ends with NULL. */
void test_exec(struct test_child *child, const char *const argv[]);

/* Checks that body aborts a child process, and that its stderr contains message. */
#define CHECK_ABORTS(body, message) test_check_aborts(__FILE__, __LINE__, body, message)

/* Checks that a child exited with this code, and shows its stderr if not. */
#define CHECK_EXIT(child, code) test_check_exit(__FILE__, __LINE__, child, code)

void test_check_aborts(const char *file, int line, void (*body)(void), const char *message);
void test_check_exit(const char *file, int line, const struct test_child *child, int code);

#endif
