#include "engine.h"

#include <algorithm>
#include <climits>

#include <relacy/relacy.hpp>

// Relacy redefines it, to track what a test allocates.
#undef new

namespace
{

using cell_type = rl::atomic<unsigned>;

const rl::debug_info nowhere; // NOLINT(cert-err58-cpp): it only stores three constants
void (*model_body)();
void (*thread_main)(unsigned);
alignas(cell_type) unsigned char cell_storage[ENGINE_CELLS][sizeof(cell_type)];
unsigned cell_count;
rl::timestamp_t last_rmw_times[ENGINE_THREADS];

cell_type &cell_at(unsigned index)
{
    return *reinterpret_cast<cell_type *>(cell_storage[index]);
}

// A suite's thread count is a template argument, and an idle thread would multiply the schedules.
template <int Threads> struct suite : rl::test_suite<suite<Threads>, 1> {
    static const rl::thread_id_t dynamic_thread_count = Threads;

    static void before()
    {
        cell_count = 0;
        std::fill_n(last_rmw_times, ENGINE_THREADS, 0);
    }

    static void thread(unsigned /*index*/)
    {
        model_body();
    }

    static void after()
    {
        for (unsigned i = 0; i < cell_count; i++)
            cell_at(i).~cell_type();
    }
};

// Relacy takes a park for a yield too, and then holds the thread back, even once it is woken, until
// every other has run. That would leave out most schedules.
template <int Threads> struct bounded_scheduler : rl::context_bound_scheduler<Threads> {
    using rl::context_bound_scheduler<Threads>::context_bound_scheduler;

    rl::thread_id_t schedule(rl::unpark_reason &reason, unsigned /*yield*/)
    {
        return rl::context_bound_scheduler<Threads>::schedule(reason, 0);
    }
};

template <int Threads> rl::test_result_e run_suite(rl::test_params &params)
{
    rl::ostringstream state;
    if (params.search_type == rl::sched_random)
        return rl::run_test<suite<Threads>, rl::random_scheduler<Threads + 1>>(params, state,
                                                                               false);
    return rl::run_test<suite<Threads>, bounded_scheduler<Threads + 1>>(params, state, false);
}

void *call_thread_main(void *arg)
{
    thread_main(static_cast<unsigned>(reinterpret_cast<uintptr_t>(arg)));
    return nullptr;
}

} // namespace

search_result engine_search(const search *search)
{
    std::ostream discarded(nullptr);
    rl::test_params params;
    params.output_stream = &discarded;
    params.progress_stream = &discarded;
    params.execution_depth_limit = UINT_MAX;
    params.context_bound = search->preemptions;
    params.search_type = search->preemptions > 0 ? rl::sched_bound : rl::sched_random;
    if (search->preemptions == 0) {
        const std::string first_run = std::to_string(search->first_run);
        params.initial_state.assign(first_run.begin(), first_run.end());
        params.iteration_count = search->first_run + search->runs - 1;
    }
    model_body = search->body;
    const rl::test_result_e result = search->threads <= 2   ? run_suite<2>(params)
                                     : search->threads == 3 ? run_suite<3>(params)
                                                            : run_suite<4>(params);
    if (result == rl::test_result_success)
        return SEARCH_PASSED;
    return result == rl::test_result_deadlock ? SEARCH_DEADLOCK : SEARCH_FAILED;
}

void engine_fail()
{
    rl::ctx().fail_test("", rl::test_result_user_assert_failed, nowhere);
    std::abort();
}

unsigned engine_choose(unsigned count)
{
    return rl::rand(count);
}

unsigned engine_thread()
{
    return rl::thread_index();
}

void engine_spawn(void (*run)(unsigned), unsigned arg)
{
    thread_main = run;
    rl::ctx().create_thread(call_thread_main, reinterpret_cast<void *>(uintptr_t{arg}));
}

void engine_offer_switch()
{
    rl::ctx().sched();
}

bool engine_park(bool timed)
{
    return rl::ctx().park_current_thread(timed, false, false, nowhere) == rl::unpark_reason_normal;
}

void engine_unpark(unsigned thread)
{
    rl::ctx().unpark_thread(static_cast<rl::thread_id_t>(thread), false, nowhere);
}

unsigned engine_new_cell()
{
    rl::context &context = rl::ctx();
    const rl::preemption_disabler no_switch(context);
    // Made with a clock of zero, the first store precedes everything and releases nothing.
    rl::timestamp_t *const clock = context.threadx_->acq_rel_order_;
    const rl::thread_id_t threads = context.get_thread_count();
    rl::timestamp_t saved[ENGINE_THREADS];
    std::copy_n(clock, threads, saved);
    std::fill_n(clock, threads, 0);
    (new (cell_storage[cell_count]) cell_type)->store(0, rl::mo_release, nowhere);
    std::copy_n(saved, threads, clock);
    return cell_count++;
}

unsigned engine_load(unsigned cell, bool acquire)
{
    const rl::preemption_disabler no_switch(rl::ctx());
    return cell_at(cell).load(acquire ? rl::mo_acquire : rl::mo_relaxed, nowhere);
}

unsigned engine_load_newest(unsigned cell, bool acquire)
{
    const rl::preemption_disabler no_switch(rl::ctx());
    unsigned found = UINT_MAX;
    cell_at(cell).compare_exchange_strong(found, 0, acquire ? rl::mo_acquire : rl::mo_relaxed,
                                          nowhere);
    return found;
}

void engine_store(unsigned cell, unsigned store, bool release)
{
    const rl::preemption_disabler no_switch(rl::ctx());
    cell_at(cell).store(store, release ? rl::mo_release : rl::mo_relaxed, nowhere);
}

void engine_exchange(unsigned cell, unsigned store, bool acquire, bool release)
{
    static const rl::memory_order orders[2][2] = {{rl::mo_relaxed, rl::mo_release},
                                                  {rl::mo_acquire, rl::mo_acq_rel}};
    const rl::preemption_disabler no_switch(rl::ctx());
    cell_at(cell).exchange(store, orders[acquire ? 1 : 0][release ? 1 : 0], nowhere);
    last_rmw_times[engine_thread()] = rl::ctx().threadx_->own_acq_rel_order_;
}

void engine_fence(bool as_of_last_rmw)
{
    const rl::preemption_disabler no_switch(rl::ctx());
    rl::timestamp_t &time = rl::ctx().threadx_->own_acq_rel_order_;
    const rl::timestamp_t now = time;
    if (as_of_last_rmw)
        time = last_rmw_times[engine_thread()];
    rl::atomic_thread_fence(rl::mo_seq_cst, nowhere);
    time = now;
}

void engine_refresh()
{
    rl::thread_info_base &self = *rl::ctx().threadx_;
    self.last_yield_ = self.own_acq_rel_order_;
}
