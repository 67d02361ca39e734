//! A runtime used from outside, by the rules of common/submit.c.

use crate::measure::{
    join_group, on_worker, process_cpu, report, runtime_builder, spawn_group, time_rounds, Sample,
};
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::mpsc;

const CALLERS: u64 = 4;
const POLLS_BEFORE_YIELD: u64 = 2000;

#[repr(align(128))]
struct Tally(AtomicU64);
static JOBS_RUN: Tally = Tally(AtomicU64::new(0));

fn start_pool(sample: Sample) -> Runtime {
    Builder::new_multi_thread().worker_threads(sample.workers).build().unwrap()
}

async fn make_calls(pool: Handle, count: u64) -> u64 {
    let mut calls_run = 0;
    for _ in 0..count {
        calls_run = pool.spawn(async move { calls_run + 1 }).await.unwrap();
    }
    assert_eq!(calls_run, count, "every call runs");
    count
}

pub fn run_call(sample: Sample) {
    let pool = start_pool(sample);
    time_rounds(sample, |repeats| {
        thread::scope(|threads| {
            for _ in 0..CALLERS {
                threads.spawn(|| pool.block_on(make_calls(pool.handle().clone(), repeats)));
            }
        });
        CALLERS * repeats
    });
}

pub fn run_task_call(sample: Sample) {
    let pool = start_pool(sample);
    let callers = runtime_builder(1).build().unwrap();
    time_rounds(sample, |repeats| {
        callers.block_on(async {
            join_group(spawn_group(CALLERS, || make_calls(pool.handle().clone(), repeats))).await
        })
    });
}

fn post_job(pool: &Handle) {
    // Pairs with the load in await_jobs.
    pool.spawn(async { JOBS_RUN.0.fetch_add(1, Ordering::Release) });
}

fn await_jobs(posted: u64) {
    for polls in 0.. {
        let run = JOBS_RUN.0.load(Ordering::Acquire);
        assert!(run <= posted, "no job runs twice");
        if run == posted {
            return;
        }
        if polls >= POLLS_BEFORE_YIELD {
            thread::yield_now();
        }
    }
}

fn post_bursts(pool: &Handle, burst_size: u64, bursts: u64) -> u64 {
    JOBS_RUN.0.store(0, Ordering::Relaxed);
    for burst in 1..=bursts {
        (0..burst_size).for_each(|_| post_job(pool));
        await_jobs(burst * burst_size);
    }
    bursts * burst_size
}

pub fn run_post(sample: Sample) {
    let pool = start_pool(sample);
    time_rounds(sample, |repeats| post_bursts(pool.handle(), sample.param, repeats));
}

pub fn run_task_post(sample: Sample) {
    let pool = start_pool(sample);
    let poster = runtime_builder(1).build().unwrap();
    time_rounds(sample, |repeats| {
        let pool = pool.handle().clone();
        on_worker(&poster, async move { post_bursts(&pool, sample.param, repeats) })
    });
}

pub fn run_wake(sample: Sample) {
    const GAP: Duration = Duration::from_micros(200);
    let pool = start_pool(sample);
    let (wake, mut wakes) = mpsc::channel::<Instant>(1);
    let (answer, mut answers) = mpsc::channel(1);
    pool.spawn(async move {
        while let Some(sent_at) = wakes.recv().await {
            answer.send(sent_at.elapsed()).await.unwrap();
        }
    });
    let mut latencies: Vec<Duration> = (0..=sample.duration.as_nanos() / GAP.as_nanos())
        .map(|_| {
            thread::sleep(GAP);
            wake.try_send(Instant::now()).unwrap();
            answers.blocking_recv().expect("the sleeper answers")
        })
        .collect();
    latencies.sort_unstable();
    report("median", latencies[latencies.len() / 2].as_nanos() as f64);
    report("p99", latencies[latencies.len() * 99 / 100].as_nanos() as f64);
}

pub fn run_trickle(sample: Sample) {
    let pool = start_pool(sample);
    let posts = 2 * sample.duration.as_millis() as u64 + 1;
    on_worker(&pool, async {});
    let before = process_cpu();
    for _ in 0..posts {
        post_job(pool.handle());
        thread::sleep(Duration::from_millis(1));
    }
    report("cpu", (process_cpu() - before).as_nanos() as f64 / posts as f64);
    await_jobs(posts);
}
