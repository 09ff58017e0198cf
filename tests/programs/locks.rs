// `locks mutex|reading|writing` contends for a lock until it is killed, and `locks stuck` deadlocks.
use std::hint::black_box;
use std::sync::{Barrier, Condvar, Mutex, RwLock};
use std::{env, thread, time::Duration};

static LEDGER: Mutex<u64> = Mutex::new(0);
static INDEX: Mutex<u64> = Mutex::new(0);
static TABLE: RwLock<u64> = RwLock::new(0);
static READY: Condvar = Condvar::new();

fn rest(milliseconds: u64) {
    thread::sleep(Duration::from_millis(milliseconds));
}

#[inline(never)]
fn culprit(way: &str) {
    let _mutex = (way == "mutex").then(|| LEDGER.lock());
    let _written = (way == "reading").then(|| TABLE.write());
    let _read = (way == "writing").then(|| TABLE.read());
    rest(30);
}

#[inline(never)]
fn victim(way: &str) {
    match way {
        "mutex" => *LEDGER.lock().unwrap() += 1,
        "reading" => drop(black_box(*TABLE.read().unwrap())),
        _ => *TABLE.write().unwrap() += 1,
    }
}

#[inline(never)]
fn innocent() {
    rest(black_box(10));
}

// After two notifications, its futex has the value of a contended mutex.
#[inline(never)]
fn idle() {
    READY.notify_one();
    READY.notify_one();
    drop(READY.wait(Mutex::new(()).lock().unwrap()));
}

#[inline(never)]
fn take_both(first: &Mutex<u64>, second: &Mutex<u64>, barrier: &Barrier) {
    let _held = first.lock();
    barrier.wait();
    drop(second.lock());
}

fn main() {
    let way = &env::args().nth(1).unwrap();
    let barrier = Barrier::new(2);
    thread::scope(|scope| {
        scope.spawn(idle);
        if way == "stuck" {
            scope.spawn(|| take_both(&LEDGER, &INDEX, &barrier));
            take_both(&INDEX, &LEDGER, &barrier);
        }
        scope.spawn(|| loop {
            victim(way);
            rest(2);
        });
        loop {
            culprit(way);
            innocent();
        }
    })
}
