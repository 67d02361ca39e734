/* The floor under the mutex workload: the two atomic steps that any lock needs, and nothing else.
 */
#include "harness.h"

#include <stdatomic.h>

static atomic_uintptr_t lock_word;
static uint64_t counter;

static void change_word(uintptr_t from, uintptr_t to, memory_order order)
{
    bench_check(
        atomic_compare_exchange_strong_explicit(&lock_word, &from, to, order, memory_order_relaxed),
        "nobody else uses the word");
}

static uint64_t mutex_round(const struct bench *bench, uint64_t repeats)
{
    bench_check(bench->param == 1, "PARAM is 1, since bare atomics cannot wait");
    counter = 0;
    for (uint64_t i = 0; i < repeats; i++) {
        change_word(0, 1, memory_order_acquire); /* pairs with the release below */
        counter++;
        change_word(1, 0, memory_order_release);
    }
    bench_check(counter == repeats, "no addition is lost");
    return repeats;
}

int main(int argc, char **argv)
{
    static const struct bench_workload workloads[] = {{"mutex", 1, bench_time_rounds, mutex_round}};
    return bench_main(argc, argv, workloads, COUNT_OF(workloads));
}
