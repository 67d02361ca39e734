//! A task for each connection, on bare TCP like the other servers.

use crate::measure::{on_worker, runtime_builder, Sample};
use std::io::{self, BufRead};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

const REPLY: &[u8] =
    b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 13\r\n\r\nHello, world!";

static REQUESTS_SERVED: AtomicU64 = AtomicU64::new(0);

async fn serve_connection(mut client: TcpStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut input = [0; 1024];
    let mut line_ends = 0;
    loop {
        let size = client.read(&mut input).await?;
        if size == 0 {
            return Ok(());
        }
        for &byte in &input[..size] {
            match byte {
                b'\n' => line_ends += 1,
                b'\r' => {}
                _ => line_ends = 0,
            }
            if line_ends == 2 {
                line_ends = 0;
                REQUESTS_SERVED.fetch_add(1, Relaxed);
                client.write_all(REPLY).await?;
            }
        }
    }
}

fn answer_driver() {
    for _ in io::stdin().lock().lines().map_while(Result::ok) {
        println!("requests {}", REQUESTS_SERVED.load(Relaxed));
    }
    std::process::exit(0);
}

async fn accept_forever() -> io::Result<()> {
    let socket = TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let listener = socket.listen(4096)?;
    println!("port {}", listener.local_addr()?.port());
    std::thread::spawn(answer_driver);
    loop {
        let (client, _) = listener.accept().await?;
        tokio::spawn(serve_connection(client));
    }
}

pub fn run(sample: Sample) {
    let runtime = runtime_builder(sample.workers).enable_io().build().unwrap();
    on_worker(&runtime, accept_forever()).unwrap();
}
