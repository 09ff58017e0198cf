// A global allocator of the program's own, which reaches jemalloc through a helper.
use std::alloc::{GlobalAlloc, Layout};

extern "C" {
    fn _rjem_malloc(size: usize) -> *mut u8;
    fn _rjem_free(block: *mut u8);
}

struct Jemalloc;

#[inline(never)]
unsafe fn checked_malloc(size: usize) -> *mut u8 {
    let block = _rjem_malloc(size);
    assert!(!block.is_null());
    block
}

unsafe impl GlobalAlloc for Jemalloc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        checked_malloc(layout.size())
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        _rjem_free(block)
    }
}

#[global_allocator]
static ALLOCATOR: Jemalloc = Jemalloc;

#[inline(never)]
fn make_buffer(size: usize) -> Vec<u8> {
    vec![1; size]
}

fn main() {
    let buffer = make_buffer(1_000_000 * std::env::args().count());
    println!("{}", buffer.iter().map(|&byte| byte as usize).sum::<usize>());
}
