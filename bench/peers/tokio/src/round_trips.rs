//! Requests and replies as programs make them: with deadlines, unbuffered, or from deep calls.

use crate::measure::Sample;
use std::future::{poll_fn, Future};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::sync::mpsc::{channel, Receiver, Sender};
use tokio::time::timeout;

/// The number is at both ends of the 32 bytes, so that a short copy spoils the result.
#[derive(Clone, Copy, Debug)]
pub struct Message(pub [u64; 4]);

impl Message {
    pub fn of(number: u64) -> Self {
        Self([number, 0, 0, number])
    }

    pub fn is(self, number: u64) -> bool {
        self.0[0] == number && self.0[3] == number
    }

    pub fn next(self) -> Self {
        Self([self.0[0] + 1, 0, 0, self.0[3] + 1])
    }
}

struct Side {
    to: Sender<Message>,
    from: Receiver<Message>,
    trips: u64,
}

async fn play<S, C>(trips: u64, server: fn(Side) -> S, client: fn(Side) -> C) -> u64
where
    S: Future<Output = ()> + Send + 'static,
    C: Future<Output = Message>,
{
    let (ping, pings) = channel(1);
    let (pong, pongs) = channel(1);
    let partner = tokio::spawn(server(Side { to: pong, from: pings, trips }));
    let ball = client(Side { to: ping, from: pongs, trips }).await;
    partner.await.unwrap();
    assert!(ball.is(trips), "every ball comes back");
    trips
}

const PATIENCE: Duration = Duration::from_secs(10);

async fn timed_server(mut side: Side) {
    for _ in 0..side.trips {
        let ball = timeout(PATIENCE, side.from.recv()).await.expect("no timeout").unwrap();
        side.to.send(ball.next()).await.unwrap();
    }
}

async fn timed_client(mut side: Side) -> Message {
    let mut ball = Message::of(0);
    for _ in 0..side.trips {
        side.to.send(ball).await.unwrap();
        ball = timeout(PATIENCE, side.from.recv()).await.expect("no timeout").unwrap();
    }
    ball
}

pub async fn timed_round_trip_round(_: Sample, repeats: u64) -> u64 {
    play(repeats, timed_server, timed_client).await
}

async fn plain_server(mut side: Side) {
    for _ in 0..side.trips {
        let ball = side.from.recv().await.unwrap();
        side.to.send(ball.next()).await.unwrap();
    }
}

async fn call(side: &mut Side, ball: Message) -> Message {
    side.to.send(ball).await.unwrap();
    side.from.recv().await.unwrap()
}

async fn plain_client(mut side: Side) -> Message {
    let mut ball = Message::of(0);
    for _ in 0..side.trips {
        ball = call(&mut side, ball).await;
    }
    ball
}

/// Tokio has no channel of capacity 0. One of capacity 1 is the nearest.
pub async fn rendezvous_round(_: Sample, repeats: u64) -> u64 {
    play(repeats, plain_server, plain_client).await
}

const CALL_DEPTH: u64 = 20;

/// The calls that nested async functions make when none is inlined or boxed: every poll goes down
/// through them all. Counting the returns keeps the compiler from making a loop of them.
#[inline(never)]
fn poll_deep<F: Future>(
    wait: Pin<&mut F>,
    context: &mut Context,
    result: &mut Poll<F::Output>,
    depth: u64,
    returns: &mut u64,
) {
    if depth > 1 {
        poll_deep(wait, context, result, depth - 1, returns);
    } else {
        *result = wait.poll(context);
    }
    *returns += u64::from(result.is_ready());
}

async fn wait_deep<F: Future>(wait: F, returns: &mut u64) -> F::Output {
    tokio::pin!(wait);
    poll_fn(|context| {
        let mut result = Poll::Pending;
        poll_deep(wait.as_mut(), context, &mut result, CALL_DEPTH, returns);
        result
    })
    .await
}

async fn deep_server(mut side: Side) {
    let mut returns = 0;
    for _ in 0..side.trips {
        let ball = wait_deep(side.from.recv(), &mut returns).await.unwrap();
        side.to.send(ball.next()).await.unwrap();
    }
    assert_eq!(returns, side.trips * CALL_DEPTH, "every call returns");
}

async fn deep_client(mut side: Side) -> Message {
    let (mut ball, mut returns) = (Message::of(0), 0);
    for _ in 0..side.trips {
        ball = wait_deep(call(&mut side, ball), &mut returns).await;
    }
    assert_eq!(returns, side.trips * CALL_DEPTH, "every call returns");
    ball
}

pub async fn deep_waits_round(_: Sample, repeats: u64) -> u64 {
    play(repeats, deep_server, deep_client).await
}
