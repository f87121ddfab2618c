// counters CASE: two threads count, in neighbouring fields, through one Arc, or apart.
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::Arc;
use std::time::{Duration, Instant};

#[repr(C, align(128))]
struct Stats {
    hits: AtomicU64,
    misses: AtomicU64,
}

const fn stats() -> Stats {
    Stats { hits: AtomicU64::new(0), misses: AtomicU64::new(0) }
}

static STATS: Stats = stats();
static APART: [Stats; 2] = [stats(), stats()];

fn on_two_threads(body: impl Fn(usize) + Sync) {
    let end = Instant::now() + Duration::from_millis(300);
    std::thread::scope(|scope| {
        for me in 0..2 {
            let body = &body;
            scope.spawn(move || {
                while Instant::now() < end {
                    (0..10_000).for_each(|_| body(me));
                }
            });
        }
    });
}

fn main() {
    let shared = Arc::new(stats());
    match std::env::args().nth(1).as_deref() {
        Some("fields") => on_two_threads(|me| {
            (if me == 0 { &STATS.hits } else { &STATS.misses }).fetch_add(1, Relaxed);
        }),
        Some("arc-clones") => on_two_threads(|_| drop(Arc::clone(&shared))),
        Some("apart") => on_two_threads(|me| {
            APART[me].hits.fetch_add(1, Relaxed);
        }),
        _ => {
            eprintln!("usage: counters fields|arc-clones|apart");
            std::process::exit(2);
        }
    }
}
