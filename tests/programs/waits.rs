// `waits locks`: for each kind of lock, hold_KIND sleeps with it while wait_KIND waits.
// `waits idle`: each kind of idleness at once.
use std::sync::{mpsc, Arc, Barrier, Condvar, Mutex, Once, RwLock};
use std::thread::{self, sleep};
use std::time::Duration;

const LENGTH: Duration = Duration::from_millis(400);

struct Stock {
    items: u64,
}

struct Shop {
    visits: u64,
    stock: Mutex<Stock>,
}

static TOTAL: Mutex<u64> = Mutex::new(0);
static WRITTEN: RwLock<u64> = RwLock::new(0);
static READ: RwLock<u64> = RwLock::new(0);

macro_rules! kind {
    ($hold:ident, $wait:ident, $shop:ident, $held:expr, $wanted:expr) => {
        #[inline(never)]
        fn $hold($shop: &Shop, taken: &Barrier) {
            let guard = $held.unwrap();
            taken.wait();
            sleep(LENGTH);
            std::hint::black_box(&guard);
        }
        #[inline(never)]
        fn $wait($shop: &Shop) {
            std::hint::black_box(&$wanted.unwrap());
        }
    };
}

kind!(hold_total, wait_total, _shop, TOTAL.lock(), TOTAL.lock());
kind!(hold_written, wait_written, _shop, WRITTEN.write(), WRITTEN.read());
kind!(hold_read, wait_read, _shop, READ.read(), READ.write());
kind!(hold_stock, wait_stock, shop, shop.stock.lock(), shop.stock.lock());

fn locks() {
    let shop = Arc::new(Shop { visits: 0, stock: Mutex::new(Stock { items: 0 }) });
    let kinds: [(fn(&Shop, &Barrier), fn(&Shop)); 4] = [
        (hold_total, wait_total),
        (hold_written, wait_written),
        (hold_read, wait_read),
        (hold_stock, wait_stock),
    ];
    let taken = [(); 4].map(|_| Barrier::new(2));
    thread::scope(|scope| {
        for ((hold, wait), taken) in kinds.iter().zip(&taken) {
            let shop = &*shop;
            scope.spawn(move || hold(shop, taken));
            scope.spawn(move || {
                taken.wait();
                wait(shop)
            });
        }
    });
    println!("{}", shop.visits + shop.stock.lock().unwrap().items);
}

fn idle() {
    let (is_over, changed) = (Mutex::new(false), Condvar::new());
    let (barrier, once) = (Barrier::new(2), Once::new());
    let (sender, receiver) = mpsc::channel::<()>();
    let jobs = Mutex::new(receiver);
    // Its futex now holds 2, as a contended mutex's does.
    changed.notify_all();
    changed.notify_all();
    thread::scope(|scope| {
        scope.spawn(|| drop(changed.wait_while(is_over.lock().unwrap(), |over| !*over)));
        scope.spawn(|| barrier.wait());
        scope.spawn(|| thread::spawn(|| sleep(LENGTH)).join());
        let parked = scope.spawn(thread::park);
        for _ in 0..3 {
            scope.spawn(|| once.call_once(|| sleep(LENGTH)));
            // A pool whose workers queue at a mutex for their turn to receive.
            scope.spawn(|| while jobs.lock().unwrap().recv().is_ok() {});
        }
        sleep(LENGTH);
        drop(sender);
        barrier.wait();
        parked.thread().unpark();
        *is_over.lock().unwrap() = true;
        changed.notify_all();
    });
}

fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("locks") => locks(),
        Some("idle") => idle(),
        _ => std::process::exit(2),
    }
}
