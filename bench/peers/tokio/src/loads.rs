//! The loads of the latency group, with the sizes of twill/loads.c. Each returns its steps.

use crate::measure::{compute, join_group, spawn_group};
use crate::{refuse, EXIT_USAGE};
use std::io;
use std::time::{Duration, Instant};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{spawn, yield_now, JoinHandle};

const TREE_DEPTH: u32 = 12;
const LEAF: Duration = Duration::from_micros(200);
const CHAINS: u64 = 32;
const PAIRS: u64 = 32;
const COMPUTERS_A_WORKER: u64 = 4;
const COMPUTATION: Duration = Duration::from_millis(50);
const SPARE_BLOCKERS: u64 = 2;
const BLOCKING: Duration = Duration::from_millis(20);
const COMPACTORS: u64 = 64;
const COMPACTION: Duration = Duration::from_micros(100);
const MESSAGE_BYTES: usize = 64;

#[derive(Clone, Copy)]
pub struct Load {
    pub workers: u64,
    pub stop: Instant,
}

impl Load {
    fn is_running(self) -> bool {
        Instant::now() < self.stop
    }
}

/// Recursing through a plain function that spawns keeps the futures unboxed.
fn spawn_subtree(load: Load, depth: u32) -> JoinHandle<u64> {
    spawn(compute_subtree(load, depth))
}

async fn compute_subtree(load: Load, depth: u32) -> u64 {
    if !load.is_running() {
        return 0;
    }
    if depth > 0 {
        return join_group([spawn_subtree(load, depth - 1), spawn_subtree(load, depth - 1)]).await;
    }
    compute(LEAF);
    1
}

async fn fork_and_join(load: Load) -> u64 {
    let mut leaves = 0;
    while load.is_running() {
        leaves += compute_subtree(load, TREE_DEPTH).await;
    }
    leaves
}

fn extend_chain(load: Load, links: u64, finished: oneshot::Sender<u64>) {
    spawn(async move {
        if load.is_running() {
            extend_chain(load, links + 1, finished);
        } else {
            finished.send(links).unwrap();
        }
    });
}

async fn spawn_chains(load: Load) -> u64 {
    let (senders, receivers): (Vec<_>, Vec<_>) = (0..CHAINS).map(|_| oneshot::channel()).unzip();
    for finished in senders {
        extend_chain(load, 0, finished);
    }
    let mut links = 0;
    for finished in receivers {
        links += finished.await.unwrap();
    }
    links
}

async fn play_rally(load: Load) -> u64 {
    let (ping, mut pings) = mpsc::channel::<u64>(1);
    let (pong, mut pongs) = mpsc::channel(1);
    spawn(async move {
        while let Some(ball) = pings.recv().await {
            pong.send(ball + 1).await.unwrap();
        }
    });
    let mut ball = 0;
    while load.is_running() {
        ping.send(ball).await.unwrap();
        ball = pongs.recv().await.unwrap();
    }
    ball
}

async fn play_rallies(load: Load) -> u64 {
    join_group(spawn_group(PAIRS, || play_rally(load))).await
}

async fn compute_in_slices(load: Load, tasks: u64, slice: Duration) -> u64 {
    join_group(spawn_group(tasks, || async move {
        let mut slices = 0;
        while load.is_running() {
            compute(slice);
            yield_now().await;
            slices += 1;
        }
        slices
    }))
    .await
}

async fn block_everywhere(load: Load) -> u64 {
    join_group(spawn_group(load.workers + SPARE_BLOCKERS, || async move {
        let mut calls = 0;
        while load.is_running() {
            std::thread::sleep(BLOCKING);
            calls += 1;
        }
        calls
    }))
    .await
}

pub async fn echo_until_closed(mut connection: TcpStream) -> io::Result<()> {
    connection.set_nodelay(true)?;
    let mut message = [0; MESSAGE_BYTES];
    loop {
        match connection.read(&mut message).await? {
            0 => return Ok(()),
            size => connection.write_all(&message[..size]).await?,
        }
    }
}

async fn exchange_messages(load: Load, mut near: TcpStream, far: TcpStream) -> u64 {
    let echo = spawn(echo_until_closed(far));
    near.set_nodelay(true).unwrap();
    let mut message = [0; MESSAGE_BYTES];
    let mut trips = 0;
    while load.is_running() {
        near.write_all(&message).await.unwrap();
        near.read_exact(&mut message).await.unwrap();
        trips += 1;
    }
    drop(near);
    echo.await.unwrap().unwrap();
    trips
}

async fn saturate_sockets(load: Load) -> u64 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut exchanges = Vec::new();
    for _ in 0..PAIRS {
        let near = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let (far, _) = listener.accept().await.unwrap();
        exchanges.push(exchange_messages(load, near, far));
    }
    let tasks: Vec<_> = exchanges.into_iter().map(spawn).collect();
    join_group(tasks).await
}

pub fn spawn_chosen_load(load: Load) -> JoinHandle<u64> {
    match std::env::var("BENCH_LOAD").as_deref() {
        Ok("idle") => spawn(async { 0 }),
        Ok("fork-join") => spawn(fork_and_join(load)),
        Ok("chains") => spawn(spawn_chains(load)),
        Ok("channels") => spawn(play_rallies(load)),
        Ok("computing") => {
            spawn(compute_in_slices(load, load.workers * COMPUTERS_A_WORKER, COMPUTATION))
        }
        Ok("blocking") => spawn(block_everywhere(load)),
        Ok("sockets") => spawn(saturate_sockets(load)),
        Ok("low-priority") => spawn(compute_in_slices(load, COMPACTORS, COMPACTION)),
        _ => refuse(EXIT_USAGE, "BENCH_LOAD must name a load in bench/README.md"),
    }
}
