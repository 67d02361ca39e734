//! Switching, spawning and joining.

use crate::measure::{join_group, spawn_group, sum_below, Sample};
use std::future::Future;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use tokio::task::{yield_now, JoinHandle};

pub async fn yield_round(sample: Sample, repeats: u64) -> u64 {
    static LAST_RUNNER: AtomicU64 = AtomicU64::new(0);
    let must_switch = sample.workers == 1;
    let take_turns = |identity| async move {
        let mut switches = 0;
        for _ in 0..repeats {
            if must_switch && LAST_RUNNER.load(Relaxed) != identity {
                LAST_RUNNER.store(identity, Relaxed);
                switches += 1;
            }
            yield_now().await;
        }
        switches
    };
    LAST_RUNNER.store(0, Relaxed);
    let count = sample.param * sample.workers as u64;
    let tasks: Vec<_> = (1..=count).map(|identity| tokio::spawn(take_turns(identity))).collect();
    let switches = join_group(tasks).await;
    // Some releases wake the yielded tasks in reverse, so that the last runs twice in a row.
    assert!(!must_switch || switches >= (count - 1) * repeats, "the tasks take turns");
    count * repeats
}

pub async fn spawn_round(sample: Sample, repeats: u64) -> u64 {
    let mut finished = 0;
    for _ in 0..repeats {
        finished += join_group(spawn_group(sample.param, || async { 1 })).await;
    }
    assert_eq!(finished, repeats * sample.param, "every task runs");
    finished
}

/// Recursing through a plain function that spawns keeps the futures unboxed.
fn spawn_subtree(first_leaf: u64, leaves: u64) -> JoinHandle<u64> {
    tokio::spawn(sum_subtree(first_leaf, leaves))
}

async fn sum_subtree(first_leaf: u64, leaves: u64) -> u64 {
    const FAN_OUT: u64 = 10;
    if leaves == 1 {
        return first_leaf;
    }
    let share = leaves / FAN_OUT;
    let children: Vec<_> =
        (0..FAN_OUT).map(|i| spawn_subtree(first_leaf + i * share, share)).collect();
    join_group(children).await
}

pub async fn skynet_round(_: Sample, repeats: u64) -> u64 {
    const LEAVES: u64 = 1_000_000;
    const TASKS: u64 = 1_111_110;
    for _ in 0..repeats {
        assert_eq!(sum_subtree(0, LEAVES).await, sum_below(LEAVES), "the leaves add up");
    }
    repeats * TASKS
}

const QUEENS: u32 = 13;
const QUEENS_SOLUTIONS: u64 = 73_712;
const QUEENS_FORKED_ROWS: u32 = 3;

#[derive(Clone, Copy, Default)]
struct Board {
    columns: u32,
    rising: u32,
    falling: u32,
    row: u32,
}

impl Board {
    /// The boards with one more queen.
    fn successors(self) -> impl Iterator<Item = Board> {
        let mut safe = !(self.columns | self.rising | self.falling) & ((1 << QUEENS) - 1);
        std::iter::from_fn(move || {
            let square = safe & safe.wrapping_neg();
            safe ^= square;
            (square != 0).then_some(Board {
                columns: self.columns | square,
                rising: (self.rising | square) << 1,
                falling: (self.falling | square) >> 1,
                row: self.row + 1,
            })
        })
    }

    fn count_solutions(self) -> u64 {
        u64::from(self.row == QUEENS) + self.successors().map(Board::count_solutions).sum::<u64>()
    }

    #[allow(clippy::manual_async_fn)] // recursion needs the Send bound spelled out
    fn fork_solutions(self) -> impl Future<Output = u64> + Send {
        async move {
            if self.row == QUEENS_FORKED_ROWS {
                return self.count_solutions();
            }
            let children: Vec<_> =
                self.successors().map(|board| tokio::spawn(board.fork_solutions())).collect();
            join_group(children).await
        }
    }
}

pub async fn queens_round(_: Sample, repeats: u64) -> u64 {
    for _ in 0..repeats {
        let solutions = Board::default().fork_solutions().await;
        assert_eq!(solutions, QUEENS_SOLUTIONS, "every solution is found");
    }
    repeats
}
