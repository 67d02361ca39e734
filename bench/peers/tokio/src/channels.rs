//! Passing 8-byte items: over Tokio's mpsc to one receiver, and over async-channel to many.

use crate::measure::{compute, join_group, spawn_group, sum_below, Sample};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{mpsc, Notify};

pub async fn ping_pong_round(_: Sample, repeats: u64) -> u64 {
    let (ping, mut pings) = mpsc::channel::<u64>(1);
    let (pong, mut pongs) = mpsc::channel(1);
    let partner = tokio::spawn(async move {
        while let Some(item) = pings.recv().await {
            pong.send(item + 1).await.unwrap();
        }
    });
    let mut ball = 0;
    for _ in 0..repeats {
        ping.send(ball).await.unwrap();
        ball = pongs.recv().await.unwrap();
    }
    drop(ping);
    partner.await.unwrap();
    assert_eq!(ball, repeats, "every ball comes back");
    repeats
}

const STAGE_WORK: Duration = Duration::from_micros(20);

pub async fn pipeline_round(_: Sample, repeats: u64) -> u64 {
    let (sender, mut items) = mpsc::channel::<u64>(1);
    let stage = tokio::spawn(async move {
        let mut sum = 0;
        while let Some(item) = items.recv().await {
            compute(STAGE_WORK);
            sum += item;
        }
        sum
    });
    for item in 0..repeats {
        compute(STAGE_WORK);
        sender.send(item).await.unwrap();
    }
    drop(sender);
    assert_eq!(stage.await.unwrap(), sum_below(repeats), "the items add up");
    repeats
}

async fn sum_until_closed(items: async_channel::Receiver<u64>, on_item: impl Fn()) -> u64 {
    let mut sum = 0;
    while let Ok(item) = items.recv().await {
        sum += item;
        on_item();
    }
    sum
}

pub async fn many_to_many_round(sample: Sample, repeats: u64) -> u64 {
    let (sender, items) = async_channel::bounded(1024);
    let receivers = spawn_group(sample.param, || sum_until_closed(items.clone(), || ()));
    let senders = spawn_group(sample.param, || {
        let sender = sender.clone();
        async move {
            for item in 0..repeats {
                sender.send(item).await.unwrap();
            }
            repeats
        }
    });
    let sent = join_group(senders).await;
    sender.close();
    assert_eq!(join_group(receivers).await, sample.param * sum_below(repeats), "the items add up");
    sent
}

/// A wait group for one waiter.
#[derive(Default)]
pub struct Countdown {
    left: AtomicU64,
    finished: Notify,
}

impl Countdown {
    pub fn start(&self, count: u64) {
        self.left.store(count, SeqCst);
    }

    pub fn done(&self) {
        if self.left.fetch_sub(1, SeqCst) == 1 {
            self.finished.notify_one();
        }
    }

    pub async fn wait(&self) {
        self.finished.notified().await;
    }
}

pub async fn fan_out_round(sample: Sample, repeats: u64) -> u64 {
    let (sender, items) = async_channel::bounded(sample.param as usize);
    let unreceived = Arc::new(Countdown::default());
    let receivers = spawn_group(sample.param, || {
        let unreceived = Arc::clone(&unreceived);
        sum_until_closed(items.clone(), move || unreceived.done())
    });
    for burst in 0..repeats {
        unreceived.start(sample.param);
        for _ in 0..sample.param {
            sender.send(burst).await.unwrap();
        }
        unreceived.wait().await;
    }
    sender.close();
    assert_eq!(join_group(receivers).await, sample.param * sum_below(repeats), "the items add up");
    repeats
}
