// Statics, Arc, Vec and Mutex. Prints what expect.h prints.
use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, RwLock};

#[derive(Default)]
struct Shared {
    head: AtomicU64,
    tail: AtomicU64,
    guarded: Mutex<u64>,
}

struct Vocab {
    _weight: u64,
}

struct Pair(AtomicU64, AtomicU64);

static PAIR: Pair = Pair(AtomicU64::new(0), AtomicU64::new(0));
static SLOTS: [AtomicU64; 4] = [const { AtomicU64::new(0) }; 4];

extern "C" {
    fn raise(signal: i32) -> i32;
}

fn expect<T>(place: *const T, name: &str) {
    println!("expect\t{:p}\t{}\t{}", place, std::mem::size_of::<T>(), name);
}

#[inline(never)]
fn statics(me: usize) {
    PAIR.0.fetch_add(1, Relaxed);
    PAIR.1.fetch_add(1, Relaxed);
    SLOTS[me].fetch_add(1, Relaxed);
}

#[inline(never)]
fn through_arc(shared: &Arc<Shared>) {
    let mine = black_box(Arc::clone(shared));
    mine.head.fetch_add(1, Relaxed);
    shared.tail.fetch_add(1, Relaxed);
    *shared.guarded.lock().unwrap() += 1;
    std::mem::forget(mine);
}

#[inline(never)]
fn through_vector(counters: &Vec<AtomicU64>, me: usize) {
    counters[me].fetch_add(1, Relaxed);
}

#[inline(never)]
fn through_slice(hits: &[AtomicU64], me: usize) {
    hits[me].fetch_add(1, Relaxed);
}

// The pointer goes to the stack and back around each of the lock's slow paths.
#[inline(never)]
fn locked_in_loop(shards: &Vec<Mutex<u64>>, me: usize) {
    for round in 0..black_box(3) {
        *shards[me].lock().unwrap() += round;
    }
}

#[inline(never)]
fn locked_in_closure(read: &dyn Fn()) {
    read();
    black_box(());
}

#[inline(never)]
fn scenarios(
    read: &dyn Fn(),
    shared: &Arc<Shared>,
    counters: &Vec<AtomicU64>,
    hits: &[AtomicU64],
    shards: &Vec<Mutex<u64>>,
) {
    locked_in_loop(black_box(shards), black_box(1));
    locked_in_closure(black_box(read));
    statics(black_box(1));
    through_arc(black_box(shared));
    through_vector(black_box(counters), black_box(1));
    through_slice(black_box(hits), black_box(1));
    black_box(());
}

fn main() {
    let shared = Arc::new(Shared::default());
    let counters: Vec<AtomicU64> = (0..4).map(AtomicU64::new).collect();
    let hits: Vec<AtomicU64> = (0..4).map(AtomicU64::new).collect();
    let shards: Vec<Mutex<u64>> = (0..4).map(Mutex::new).collect();
    let s = Arc::new(RwLock::new(Vocab { _weight: 1 }));
    expect(Arc::as_ptr(&s), "RwLock<fields::Vocab>");
    let read = move || std::mem::forget(s.read());
    expect(&shards[1], "shards[]");
    expect(&PAIR.1, "fields::PAIR.1");
    expect(&SLOTS[1], "fields::SLOTS[1]");
    expect(&shared.head, "fields::Shared.head");
    expect(&shared.tail, "fields::Shared.tail");
    expect(&shared.guarded, "fields::Shared.guarded|std::sync::poison::mutex::Mutex<u64> in fields::through_arc()");
    expect(Arc::as_ptr(&shared).cast::<u64>().wrapping_sub(2), "reference count of fields::Shared");
    expect(&counters[1], "counters[]");
    expect(&hits[1], "hits[]");
    for line in std::fs::read_to_string("/proc/self/maps").unwrap().lines() {
        println!("map\t{line}");
    }
    const SIGWINCH: i32 = 28;
    unsafe { raise(SIGWINCH) };
    scenarios(&read, &shared, &counters, &hits, &shards);
}
