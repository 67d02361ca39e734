/* A C program loads C++ code. Each test runs in a child, which has no C++ runtime at first. */
#include <dlfcn.h>

#include "throwers.h"

static void *load(const char *path)
{
    void *const plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    CHECK(plugin != NULL);
    return dlsym(plugin, "cxx_handlers");
}

static void run_in_child(const struct test *test)
{
    static struct test_child child;
    CHECK(dlsym(RTLD_DEFAULT, "__cxa_get_globals") == NULL);
    test_fork(&child, test->body);
    CHECK_EXIT(&child, 0);
}

#define CHILD_TEST(fn) ((struct test){.name = #fn, .body = (fn), .wrapper = run_in_child})

static void code_loaded_before_the_run_keeps_its_exceptions(void)
{
    CHECK_OK(twill_run(throw_in_a_crowd, load(PLUGIN), TWILL_OPTIONS(.workers = 2)));
}

static int load_and_throw(void *unused)
{
    (void)unused;
    change_worker();
    return throw_in_a_crowd(load(PLUGIN));
}

static void code_loaded_by_a_fiber_keeps_its_exceptions(void)
{
    CHECK_OK(twill_run(load_and_throw, NULL, TWILL_OPTIONS(.workers = 3)));
}

static int visit_each_worker(void *unused)
{
    (void)unused;
    for (unsigned i = 0; i < twill_runtime_workers(twill_runtime_self()); i++)
        change_worker();
    return 0;
}

static void code_loaded_beside_a_running_pool_keeps_its_exceptions(void)
{
    twill_runtime *const rt = must_start_runtime(2);
    CHECK_OK(twill_call(rt, visit_each_worker, NULL));
    CHECK_OK(twill_call(rt, throw_in_a_crowd, load(PLUGIN)));
    CHECK_OK(twill_runtime_free(rt));
}

static int load_both_and_throw(void *unused)
{
    (void)unused;
    twill_fiber *const first = must_spawn(throw_in_a_crowd, load(PLUGIN));
    CHECK_OK(throw_in_a_crowd(load(PLUGIN_WITH_RUNTIME)));
    return must_join(first);
}

static void two_runtimes_both_keep_their_exceptions(void)
{
    CHECK_OK(twill_run(load_both_and_throw, NULL, TWILL_OPTIONS(.workers = 1)));
}

int main(void)
{
    const struct test tests[] = {
        CHILD_TEST(code_loaded_before_the_run_keeps_its_exceptions),
        CHILD_TEST(code_loaded_by_a_fiber_keeps_its_exceptions),
        CHILD_TEST(code_loaded_beside_a_running_pool_keeps_its_exceptions),
        CHILD_TEST(two_runtimes_both_keep_their_exceptions),
    };
    return RUN_TESTS(tests);
}
