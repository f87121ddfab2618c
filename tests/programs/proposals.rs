// A struct with the library's types. Planted recordings point at it; it is never run.
use std::sync::atomic::AtomicUsize;

#[repr(C, align(64))]
pub struct Stats {
    pub reads: AtomicUsize,
    pub writes: AtomicUsize,
    pub names: Vec<String>,
}

#[no_mangle]
pub static STATS: Stats = Stats {
    reads: AtomicUsize::new(0),
    writes: AtomicUsize::new(0),
    names: Vec::new(),
};

fn main() {
    std::hint::black_box(&STATS);
}
