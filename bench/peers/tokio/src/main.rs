//! Tokio's side of the workloads.

mod broadcast;
mod channels;
mod connections;
mod inboxes;
mod loads;
mod locks;
mod measure;
mod pool;
mod probes;
mod round_trips;
mod serve;
mod sleepers;
mod tasks;

use measure::{time_task, time_task_with, Sample};
use std::process::exit;
use std::time::Duration;
use tokio::runtime::Builder;

const EXIT_USAGE: i32 = 2;
const EXIT_SKIP: i32 = 77;

/// Returns a workload's default parameter, and the function that runs it.
fn find_workload(name: &str) -> Option<(u64, fn(Sample))> {
    Some(match name {
        "timed-round-trip" => {
            (0, |s| time_task_with(Builder::enable_time, s, round_trips::timed_round_trip_round))
        }
        "rendezvous" => (0, |s| time_task(s, round_trips::rendezvous_round)),
        "ask" => (64, |s| time_task(s, inboxes::ask_round)),
        "select-messages" => (16, |s| time_task(s, inboxes::select_messages_round)),
        "waves" => (10_000, |s| time_task(s, sleepers::waves_round)),
        "short-connections" => {
            (16, |s| time_task_with(Builder::enable_io, s, connections::short_connections_round))
        }
        "held-lock" => (64, |s| time_task(s, locks::held_lock_round)),
        "large-items" => (64, |s| time_task(s, inboxes::large_items_round)),
        "deep-waits" => (0, |s| time_task(s, round_trips::deep_waits_round)),
        "yield" => (16, |s| time_task(s, tasks::yield_round)),
        "spawn" => (1000, |s| time_task(s, tasks::spawn_round)),
        "skynet" => (0, |s| time_task(s, tasks::skynet_round)),
        "n-queens" => (0, |s| time_task(s, tasks::queens_round)),
        "mutex" => (1, |s| time_task(s, locks::mutex_round)),
        "ping-pong" => (0, |s| time_task(s, channels::ping_pong_round)),
        "pipeline" => (0, |s| time_task(s, channels::pipeline_round)),
        "many-to-many" => (4, |s| time_task(s, channels::many_to_many_round)),
        "fan-out" => (4, |s| time_task(s, channels::fan_out_round)),
        "broadcast" => (10_000, |s| time_task(s, broadcast::broadcast_round)),
        "call" => (0, pool::run_call),
        "fiber-call" => (0, pool::run_task_call),
        "post" => (1, pool::run_post),
        "fiber-post" => (1, pool::run_task_post),
        "wake" => (0, pool::run_wake),
        "trickle" => (0, pool::run_trickle),
        "timer" => (0, probes::run_timer),
        "request" => (0, probes::run_request),
        "timeouts" => (100_000, sleepers::run_timeouts),
        "unstarted" => (100_000, sleepers::run_unstarted),
        "parked" => (100_000, sleepers::run_parked),
        "serve" => (0, serve::run),
        "keep-alive" => (0, serve::run_keep_alive),
        _ => return None,
    })
}

fn refuse(status: i32, message: &str) -> ! {
    eprintln!("tokio peer: {message}");
    exit(status)
}

fn parse_count(text: &str) -> u64 {
    match text.parse() {
        Ok(count) if count > 0 => count,
        _ => refuse(EXIT_USAGE, "WORKERS and PARAM must be positive integers"),
    }
}

fn sample_duration() -> Duration {
    let text = std::env::var("BENCH_SECONDS").unwrap_or_else(|_| "0.15".into());
    match text.parse() {
        Ok(seconds) if seconds > 0.0 && seconds <= 3600.0 => Duration::from_secs_f64(seconds),
        _ => refuse(EXIT_USAGE, "BENCH_SECONDS must be above 0 and at most 3600"),
    }
}

fn main() {
    let args: Vec<String> = std::env::args().collect();
    if !(3..=4).contains(&args.len()) {
        refuse(EXIT_USAGE, "the arguments are WORKLOAD WORKERS [PARAM]");
    }
    let (default_param, run) =
        find_workload(&args[1]).unwrap_or_else(|| refuse(EXIT_SKIP, "no such workload"));
    run(Sample {
        workers: parse_count(&args[2]) as usize,
        param: args.get(3).map_or(default_param, |text| parse_count(text)),
        duration: sample_duration(),
    });
}
