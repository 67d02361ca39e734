//! A sleeper and an echo, each beside a load, by the rules of common/probe.h.

use crate::loads::{echo_until_closed, spawn_chosen_load, Load};
use crate::measure::{on_worker, report, runtime_builder, Sample};
use std::io;
use std::time::{Duration, Instant};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio::time::sleep_until;

const GAP: Duration = Duration::from_millis(1);
const MARGIN: Duration = Duration::from_millis(50);

fn start_load(sample: Sample, start: Instant) -> JoinHandle<u64> {
    spawn_chosen_load(Load {
        workers: sample.workers as u64,
        stop: start + sample.duration + MARGIN,
    })
}

async fn time_sleeps(sample: Sample) -> u64 {
    let mut latencies =
        Vec::with_capacity((sample.duration.as_nanos() / GAP.as_nanos()) as usize + 1);
    let start = Instant::now() + MARGIN;
    let leader = start_load(sample, start);
    let mut due = start;
    while due < start + sample.duration {
        sleep_until(due.into()).await;
        let woken = Instant::now();
        latencies.push(woken.checked_duration_since(due).expect("no sleep ends early"));
        due = woken + GAP;
    }
    let steps = leader.await.unwrap();
    for latency in latencies {
        report("latency", latency.as_nanos() as f64);
    }
    steps
}

async fn answer_requests(sample: Sample) -> io::Result<u64> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("port {}", listener.local_addr()?.port());
    let (mut client, _) = listener.accept().await?;
    drop(listener);
    client.write_u8(0).await?;
    let leader = start_load(sample, Instant::now() + MARGIN);
    echo_until_closed(client).await?;
    Ok(leader.await?)
}

pub fn run_timer(sample: Sample) {
    let runtime = runtime_builder(sample.workers).enable_all().build().unwrap();
    report("steps", on_worker(&runtime, time_sleeps(sample)) as f64);
}

pub fn run_request(sample: Sample) {
    let runtime = runtime_builder(sample.workers).enable_io().build().unwrap();
    report("steps", on_worker(&runtime, answer_requests(sample)).unwrap() as f64);
}
