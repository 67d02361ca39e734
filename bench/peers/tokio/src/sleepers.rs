//! Many tasks at once: their memory, and their timeouts.

use crate::channels::Countdown;
use crate::measure::{on_worker, report, runtime_builder, time_rounds, Memory, Sample};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{mpsc, Semaphore};
use tokio::time::timeout;

const NEVER_REACHED: Duration = Duration::from_secs(3600);

async fn relay_token(mut from: mpsc::Receiver<u64>, to: mpsc::Sender<u64>) {
    while let Some(hops) = timeout(NEVER_REACHED, from.recv()).await.expect("no timeout") {
        to.send(hops + 1).await.unwrap();
    }
}

pub fn run_timeouts(sample: Sample) {
    let runtime = runtime_builder(sample.workers).enable_time().build().unwrap();
    let before = Memory::now();
    let (first, mut last) = mpsc::channel(1);
    for _ in 0..sample.param {
        let (to, next) = mpsc::channel(1);
        runtime.spawn(relay_token(std::mem::replace(&mut last, next), to));
    }
    time_rounds(sample, |repeats| {
        let mut hops = 0;
        for _ in 0..repeats {
            first.try_send(hops).unwrap();
            hops = runtime.block_on(last.recv()).unwrap();
        }
        assert_eq!(hops, repeats * sample.param, "the token visits every task");
        hops
    });
    before.report_growth(sample.param);
    std::process::exit(0); // dropping a million tasks would only keep the driver waiting
}

struct Crowd {
    size: u64,
    arriving: Countdown,
    leaving: Countdown,
    gate: Semaphore,
}

impl Crowd {
    fn spawn(size: u64) -> Arc<Self> {
        let crowd = Arc::new(Self {
            size,
            arriving: Countdown::default(),
            leaving: Countdown::default(),
            gate: Semaphore::new(0),
        });
        crowd.arriving.start(size);
        crowd.leaving.start(size);
        for _ in 0..size {
            let crowd = Arc::clone(&crowd);
            tokio::spawn(async move {
                crowd.arriving.done();
                crowd.gate.acquire().await.unwrap().forget();
                crowd.leaving.done();
            });
        }
        crowd
    }

    async fn release(&self) {
        self.gate.add_permits(self.size as usize);
        self.leaving.wait().await;
        assert_eq!(self.gate.available_permits(), 0, "every task passes once");
    }
}

pub async fn waves_round(sample: Sample, repeats: u64) -> u64 {
    for _ in 0..repeats {
        let crowd = Crowd::spawn(sample.param);
        crowd.arriving.wait().await;
        crowd.release().await;
    }
    repeats * sample.param
}

async fn measure_crowd(size: u64, await_arrival: bool) {
    let before = Memory::now();
    let crowd = Crowd::spawn(size);
    if await_arrival {
        crowd.arriving.wait().await;
    }
    before.report_growth(size);
    crowd.release().await;
}

pub fn run_unstarted(sample: Sample) {
    let runtime = runtime_builder(sample.workers).build().unwrap();
    on_worker(&runtime, measure_crowd(sample.param, false));
}

pub fn run_parked(sample: Sample) {
    let runtime = runtime_builder(sample.workers).build().unwrap();
    let start = Instant::now();
    on_worker(&runtime, measure_crowd(sample.param, true));
    report("ns", start.elapsed().as_nanos() as f64 / sample.param as f64);
}
