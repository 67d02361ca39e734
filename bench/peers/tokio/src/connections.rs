//! Connections that carry one request each, with both of their ends in this process.

use crate::measure::{join_group, spawn_group, Sample};
use crate::round_trips::Message;
use std::net::SocketAddr;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

async fn read_message(from: &mut TcpStream) -> Message {
    let mut bytes = [0; 32];
    from.read_exact(&mut bytes).await.unwrap();
    Message([0, 8, 16, 24].map(|at| u64::from_ne_bytes(bytes[at..at + 8].try_into().unwrap())))
}

async fn write_message(to: &mut TcpStream, Message(words): Message) {
    let mut bytes = [0; 32];
    for (place, word) in bytes.chunks_exact_mut(8).zip(words) {
        place.copy_from_slice(&word.to_ne_bytes());
    }
    to.write_all(&bytes).await.unwrap();
}

async fn answer_once(mut client: TcpStream) {
    let request = read_message(&mut client).await;
    write_message(&mut client, request.next()).await;
}

async fn connect_repeatedly(address: SocketAddr, count: u64) -> u64 {
    for number in 0..count {
        let mut server = TcpStream::connect(address).await.unwrap();
        write_message(&mut server, Message::of(number)).await;
        assert!(read_message(&mut server).await.is(number + 1), "the reply answers the request");
        // A reset leaves no port in TIME_WAIT.
        server.set_linger(Some(Duration::ZERO)).unwrap();
    }
    count
}

pub async fn short_connections_round(sample: Sample, repeats: u64) -> u64 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let clients = spawn_group(sample.param, || connect_repeatedly(address, repeats));
    for _ in 0..sample.param * repeats {
        let (client, _) = listener.accept().await.unwrap();
        tokio::spawn(answer_once(client));
    }
    join_group(clients).await
}
