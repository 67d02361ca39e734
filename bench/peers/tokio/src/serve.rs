//! A task for each connection, on bare TCP like the other servers.

use crate::measure::{on_worker, runtime_builder, Sample};
use std::future::{poll_fn, Future};
use std::io::{self, BufRead};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::timeout;

const REPLY: &[u8] =
    b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 13\r\n\r\nHello, world!";
const IDLE_LIMIT: Duration = Duration::from_secs(60);

static REQUESTS_SERVED: AtomicU64 = AtomicU64::new(0);

/// Returns how many requests end in these bytes, and counts them as served.
fn scan(line_ends: &mut u8, bytes: &[u8]) -> u64 {
    let mut requests = 0;
    for &byte in bytes {
        match byte {
            b'\n' => *line_ends += 1,
            b'\r' => {}
            _ => *line_ends = 0,
        }
        if *line_ends == 2 {
            *line_ends = 0;
            requests += 1;
        }
    }
    REQUESTS_SERVED.fetch_add(requests, Relaxed);
    requests
}

async fn serve_connection(mut client: TcpStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut input = [0; 1024];
    let mut line_ends = 0;
    loop {
        let size = client.read(&mut input).await?;
        if size == 0 {
            return Ok(());
        }
        for _ in 0..scan(&mut line_ends, &input[..size]) {
            client.write_all(REPLY).await?;
        }
    }
}

/// The buffer does not live across a wait, so it is no part of the idle task.
async fn keep_alive(mut client: TcpStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut line_ends = 0;
    loop {
        timeout(IDLE_LIMIT, poll_fn(|context| client.poll_read_ready(context))).await??;
        let requests = {
            let mut input = [0; 1024];
            match client.try_read(&mut input) {
                Ok(0) => return Ok(()),
                Ok(size) => scan(&mut line_ends, &input[..size]),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
                Err(error) => return Err(error),
            }
        };
        for _ in 0..requests {
            client.write_all(REPLY).await?;
        }
    }
}

fn answer_driver() {
    for _ in io::stdin().lock().lines().map_while(Result::ok) {
        println!("requests {}", REQUESTS_SERVED.load(Relaxed));
    }
    std::process::exit(0);
}

async fn accept_forever<F>(serve: fn(TcpStream) -> F) -> io::Result<()>
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    let socket = TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let listener = socket.listen(4096)?;
    println!("port {}", listener.local_addr()?.port());
    std::thread::spawn(answer_driver);
    loop {
        let (client, _) = listener.accept().await?;
        tokio::spawn(serve(client));
    }
}

pub fn run(sample: Sample) {
    let runtime = runtime_builder(sample.workers).enable_io().build().unwrap();
    on_worker(&runtime, accept_forever(serve_connection)).unwrap();
}

pub fn run_keep_alive(sample: Sample) {
    let runtime = runtime_builder(sample.workers).enable_all().build().unwrap();
    on_worker(&runtime, accept_forever(keep_alive)).unwrap();
}
