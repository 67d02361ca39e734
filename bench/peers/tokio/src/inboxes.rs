//! One task that takes what others send it: requests to answer, several sources, large items.

use crate::measure::{join_group, spawn_group, sum_below, Sample};
use crate::round_trips::Message;
use tokio::sync::{mpsc, oneshot};

#[derive(Debug)]
struct Request {
    words: [u64; 3],
    reply_to: oneshot::Sender<Message>,
}

async fn ask_repeatedly(server: mpsc::Sender<Request>, count: u64) -> u64 {
    for number in 0..count {
        let (reply_to, reply) = oneshot::channel();
        server.send(Request { words: [number, 0, number], reply_to }).await.unwrap();
        assert!(reply.await.unwrap().is(number + 1), "the reply answers the request");
    }
    count
}

pub async fn ask_round(sample: Sample, repeats: u64) -> u64 {
    let (server, mut requests) = mpsc::channel(sample.param as usize);
    let clients = spawn_group(sample.param, || ask_repeatedly(server.clone(), repeats));
    for _ in 0..sample.param * repeats {
        let Request { words, reply_to } = requests.recv().await.unwrap();
        reply_to.send(Message([words[0] + 1, 0, 0, words[2] + 1])).unwrap();
    }
    join_group(clients).await
}

fn spawn_source(capacity: u64, count: u64) -> mpsc::Receiver<Message> {
    let (sender, messages) = mpsc::channel(capacity as usize);
    tokio::spawn(async move {
        for number in 0..count {
            sender.send(Message::of(number)).await.unwrap();
        }
    });
    messages
}

pub async fn select_messages_round(sample: Sample, repeats: u64) -> u64 {
    const SOURCES: u64 = 4;
    let [mut a, mut b, mut c, mut d] = [(); 4].map(|()| spawn_source(sample.param, repeats));
    let mut sum = 0;
    for _ in 0..SOURCES * repeats {
        let Message(words) = tokio::select! {
            Some(message) = a.recv() => message,
            Some(message) = b.recv() => message,
            Some(message) = c.recv() => message,
            Some(message) = d.recv() => message,
        };
        sum += words[0] + words[3];
    }
    assert_eq!(sum, 2 * SOURCES * sum_below(repeats), "the messages add up");
    SOURCES * repeats
}

pub async fn large_items_round(sample: Sample, repeats: u64) -> u64 {
    const WORDS: usize = 32;
    let (sender, mut items) = mpsc::channel(sample.param as usize);
    let source = tokio::spawn(async move {
        let mut item = [0; WORDS];
        for number in 0..repeats {
            (item[0], item[WORDS - 1]) = (number, number);
            sender.send(item).await.unwrap();
        }
    });
    for number in 0..repeats {
        let item = items.recv().await.unwrap();
        assert!(item[0] == number && item[WORDS - 1] == number, "they come whole and in order");
    }
    source.await.unwrap();
    repeats
}
