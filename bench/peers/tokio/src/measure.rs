//! The timing loop and the readings, by the rules of common/measure.c.

use std::future::Future;
use std::time::{Duration, Instant};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

#[derive(Clone, Copy)]
pub struct Sample {
    pub workers: usize,
    pub param: u64,
    pub duration: Duration,
}

pub fn report(metric: &str, value: f64) {
    println!("{metric} {value:.3}");
}

/// One worker gets the current-thread scheduler, which is the faster. Drivers are left off, since
/// a yield polls them; a workload enables those it needs.
pub fn runtime_builder(workers: usize) -> Builder {
    if workers == 1 {
        return Builder::new_current_thread();
    }
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(workers);
    builder
}

/// Runs `body` as a task: the future given to `block_on` would not be on a worker.
pub fn on_worker<F>(runtime: &Runtime, body: F) -> F::Output
where
    F: Future + Send + 'static,
    F::Output: Send,
{
    runtime.block_on(runtime.spawn(body)).unwrap()
}

/// `round` does a workload's step repeatedly, checks the result, and returns the operations done.
pub fn time_rounds(sample: Sample, mut round: impl FnMut(u64) -> u64) {
    let mut repeats = 1;
    round(repeats);
    loop {
        let start = Instant::now();
        let operations = round(repeats);
        let elapsed = start.elapsed();
        if elapsed >= sample.duration * 2 / 3 {
            return report("ns", elapsed.as_nanos() as f64 / operations as f64);
        }
        let aim = sample.duration / if elapsed < sample.duration / 20 { 10 } else { 1 };
        let growth = (aim.as_secs_f64() / elapsed.as_secs_f64()).min(100.0);
        repeats = (repeats as f64 * growth) as u64 + 1;
    }
}

pub fn time_task<F>(sample: Sample, round: fn(Sample, u64) -> F)
where
    F: Future<Output = u64> + Send + 'static,
{
    time_task_with(|builder| builder, sample, round);
}

pub fn time_task_with<F>(
    enable_driver: fn(&mut Builder) -> &mut Builder,
    sample: Sample,
    round: fn(Sample, u64) -> F,
) where
    F: Future<Output = u64> + Send + 'static,
{
    let runtime = enable_driver(&mut runtime_builder(sample.workers)).build().unwrap();
    time_rounds(sample, |repeats| on_worker(&runtime, round(sample, repeats)));
}

pub fn spawn_group<F>(count: u64, mut make: impl FnMut() -> F) -> Vec<JoinHandle<u64>>
where
    F: Future<Output = u64> + Send + 'static,
{
    (0..count).map(|_| tokio::spawn(make())).collect()
}

/// Joins the tasks and adds up their results.
pub async fn join_group(tasks: impl IntoIterator<Item = JoinHandle<u64>>) -> u64 {
    let mut sum = 0;
    for task in tasks {
        sum += task.await.unwrap();
    }
    sum
}

pub fn sum_below(n: u64) -> u64 {
    n * (n - 1) / 2
}

pub fn compute(duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration {}
}

pub fn process_cpu() -> Duration {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is a valid timespec for the call to fill in.
    assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut now) }, 0);
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

pub struct Memory {
    resident: f64,
    page_tables: f64,
}

impl Memory {
    pub fn now() -> Self {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let bytes_of = |field| {
            let (_, rest) = status.split_once(field).unwrap();
            rest.split_whitespace().next().unwrap().parse::<f64>().unwrap() * 1024.0
        };
        Self { resident: bytes_of("VmRSS:"), page_tables: bytes_of("VmPTE:") }
    }

    pub fn report_growth(&self, units: u64) {
        let now = Self::now();
        report("resident", (now.resident - self.resident) / units as f64);
        report("page-tables", (now.page_tables - self.page_tables) / units as f64);
    }
}
