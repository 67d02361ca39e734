//! One sender, and a crowd of subscribers that each get every message.

use crate::channels::Countdown;
use crate::measure::{join_group, spawn_group, Sample};
use std::sync::Arc;
use tokio::sync::broadcast;

const KEPT_MESSAGES: usize = 16;

pub async fn broadcast_round(sample: Sample, repeats: u64) -> u64 {
    let (sender, _) = broadcast::channel::<[u64; 4]>(KEPT_MESSAGES);
    let unserved = Arc::new(Countdown::default());
    let subscribers = spawn_group(sample.param, || {
        let (mut messages, unserved) = (sender.subscribe(), Arc::clone(&unserved));
        async move {
            let mut count = 0;
            while let Ok([first, _, _, last]) = messages.recv().await {
                assert!(first == count && last == count, "the messages come in order");
                count += 1;
                unserved.done();
            }
            count
        }
    });
    for number in 0..repeats {
        unserved.start(sample.param);
        sender.send([number, 0, 0, number]).unwrap();
        unserved.wait().await;
    }
    drop(sender);
    assert_eq!(join_group(subscribers).await, sample.param * repeats, "nobody misses a message");
    sample.param * repeats
}
