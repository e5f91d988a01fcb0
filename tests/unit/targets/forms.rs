// Ways to allocate in Rust. See forms.h for the answers.
#![allow(dead_code)]
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

extern "C" {
    fn write(fd: i32, bytes: *const u8, size: usize) -> isize;
    fn _exit(status: i32) -> !;
}

#[derive(Clone, Default)]
struct Particle([f64; 4]);
#[derive(Clone, Default)]
struct Quad([f64; 4]); // compiles to the same code as a Particle
#[derive(Clone, Default)]
struct Account {
    id: u64,
    flag: bool,
}
enum Token {
    Number(f64),
    Pair(u32, u64),
}

fn keep<T>(value: &T) {
    unsafe { std::arch::asm!("/* {0} */", in(reg) value) }
}

fn seven() -> usize {
    unsafe { std::ptr::read_volatile(&7) }
}

macro_rules! forms {
    ($($kind:ident $name:ident $answers:literal $body:block)*) => {
        $(#[inline(never)] fn $name() $body)*
        fn main() {
            $(
                let line = concat!("M ", stringify!($kind), " ", stringify!($name), " ", $answers, "\n");
                unsafe { write(1, line.as_ptr(), line.len()) };
                $name();
            )*
            unsafe { _exit(0) }
        }
    };
}

forms! {
    form boxed "1 x forms::Particle" { keep(&Box::new(Particle::default())) }
    form boxed_twin "1 x forms::Quad" { keep(&Box::new(Quad::default())); seven(); }
    form boxed_number "1 x u64" { keep(&Box::new(seven() as u64)) }
    form boxed_enum "1 x forms::Token" { keep(&Box::new(Token::Number(1.0))) }
    form boxed_array "1 x u32\\[9]" { keep(&Box::new([1u32; 9])) }
    form with_capacity "7 x forms::Account" { keep(&Vec::<Account>::with_capacity(seven())) }
    form pushed "4 x forms::Particle" { let mut v = Vec::new(); keep(&v); v.push(Particle::default()); keep(&v) }
    form pushed_twin "4 x forms::Quad" { let mut v = Vec::new(); v.push(Quad::default()); keep(&v) }
    form regrown "14 x u32;7 x u32" { let mut v = Vec::<u32>::with_capacity(seven()); keep(&v); v.reserve(seven() + 1); keep(&v) }
    form repeated "7 x forms::Account" { keep(&vec![Account::default(); seven()]) }
    form zeroed "7 x u64" { keep(&vec![0u64; seven()]) }
    form collected "7 x usize" { keep(&(0..seven()).collect::<Vec<_>>()) }
    form cloned "3 x forms::Quad" { let a = [Quad::default(), Quad::default(), Quad::default()]; keep(&a.to_vec()) }
    form a_deque "[78] x forms::Account" { keep(&VecDeque::<Account>::with_capacity(seven())) }
    form text "7 x u8*" { keep(&String::with_capacity(seven())) }
    form counted "1 x forms::Account in *" { keep(&Rc::new(Account::default())) }
    form shared "1 x forms::Particle in *" { keep(&Arc::new(Particle::default())) }
    trap raw "" { keep(&unsafe { std::alloc::alloc(std::alloc::Layout::from_size_align(64, 8).unwrap()) }) }
    trap nested "7 x alloc::vec::Vec<u64*;3 x u64" { keep(&vec![vec![1u64; 3]; seven()]) }
    trap listed "2 x forms::Account;1 x forms::Account\\[2]" { keep(&vec![Account::default(), Account::default()]) }
}
