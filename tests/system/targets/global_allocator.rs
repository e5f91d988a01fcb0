// Keeps 2,003 + 1,009 bytes. `--cfg own` and `--cfg wrapper` give it a global allocator.
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static mut ARENA: [u128; 1 << 16] = [0; 1 << 16];

struct Counted(AtomicUsize);

unsafe impl GlobalAlloc for Counted {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let used = self.0.fetch_add(layout.size() / 16 + 1, Relaxed);

        if cfg!(wrapper) {
            System.alloc(layout)
        } else {
            (std::ptr::addr_of_mut!(ARENA) as *mut u128).add(used) as *mut u8
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if cfg!(wrapper) {
            System.dealloc(block, layout)
        }
    }
}

#[cfg(any(own, wrapper))]
#[global_allocator]
static ALLOCATOR: Counted = Counted(AtomicUsize::new(0));

fn used(bytes: Vec<u8>) -> Vec<u8> {
    unsafe { std::ptr::read_volatile(&bytes.as_ptr()) };
    bytes
}

#[no_mangle]
#[inline(never)]
fn keep() {
    let mut grown = used(Vec::with_capacity(101));

    grown.reserve_exact(2003);
    std::mem::forget(used(grown));
    std::mem::forget(used(vec![0; 1009]));
    drop(used(Vec::with_capacity(503)));
}

fn main() {
    keep();
    println!("done");
}
