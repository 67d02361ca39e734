//! Mutexes, each shared by `sample.param` tasks.

use crate::measure::{join_group, spawn_group, Sample};
use std::sync::Arc;

/// Tokio's own mutex: like the other contenders', it can be held while the task waits.
pub async fn mutex_round(sample: Sample, repeats: u64) -> u64 {
    let counter = Arc::new(tokio::sync::Mutex::new(0));
    let adders = spawn_group(sample.param, || {
        let counter = Arc::clone(&counter);
        async move {
            for _ in 0..repeats {
                *counter.lock().await += 1;
            }
            repeats
        }
    });
    let additions = join_group(adders).await;
    assert_eq!(*counter.lock().await, additions, "no addition is lost");
    additions
}

/// About a microsecond of work, in steps that each need the one before.
fn hash_slowly(value: u64) -> u64 {
    (0..600).fold(value, |value, _| (value ^ value >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9))
}

#[derive(Default)]
struct Digest {
    value: u64,
    updates: u64,
}

/// The standard mutex, which Tokio recommends for a lock that is not held across a wait.
pub async fn held_lock_round(sample: Sample, repeats: u64) -> u64 {
    let shared = Arc::new(std::sync::Mutex::new(Digest::default()));
    let hashers = spawn_group(sample.param, || {
        let shared = Arc::clone(&shared);
        async move {
            for number in 1..=repeats {
                let own = hash_slowly(number);
                assert_ne!(own, 0, "only 0 hashes to 0"); // and so the work stays outside the lock
                let mut digest = shared.lock().unwrap();
                digest.value = hash_slowly(digest.value ^ own);
                digest.updates += 1;
            }
            repeats
        }
    });
    let updates = join_group(hashers).await;
    assert_eq!(shared.lock().unwrap().updates, updates, "no update is lost");
    updates
}
