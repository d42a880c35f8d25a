//! The machine: its name, and its peak rate of multiply-adds.

use std::hint::black_box;
use std::time::Instant;

use hmm_core::vector::*;

use crate::table::number;

/// Independent chains of multiply-adds: enough to hide their latency, and few enough for sixteen registers.
const CHAINS: usize = 12;
const ROUNDS: usize = 5_000_000;

/// The processor, the threads and the vector width.
pub fn describe() -> String {
    let listing = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let processor = listing.lines().find_map(|line| line.strip_prefix("model name")?.split(": ").nth(1));
    let (processor, system) = (processor.unwrap_or(std::env::consts::ARCH), std::env::consts::OS);
    format!("{processor}, {} threads, {}-bit vectors, {system}", rayon::current_num_threads(), 64 * lanes())
}

/// `f64` multiply-adds per nanosecond, on all threads together.
pub struct Peak(f64);

impl Peak {
    /// The best of several short bursts.
    pub fn measure() -> Self {
        let burst = |_| {
            let began = Instant::now();
            let threads = rayon::broadcast(|_| dispatch!(Level::new(), simd => multiply_add(simd))).len();
            (threads * ROUNDS * CHAINS * lanes()) as f64 / began.elapsed().as_nanos() as f64
        };
        Self((0..10).map(burst).fold(0.0, f64::max))
    }

    /// The percentage of the peak that it takes to do so many multiply-adds in so many nanoseconds.
    pub fn share(&self, multiply_adds: usize, nanoseconds: f64) -> f64 {
        100.0 * multiply_adds as f64 / nanoseconds / self.0
    }
}

impl std::fmt::Display for Peak {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} GFLOP/s", number(2.0 * self.0))
    }
}

fn lanes() -> usize {
    fn of<S: Simd>(_: S) -> usize {
        <S::f64s as SimdBase<S>>::LEN
    }
    dispatch!(Level::new(), simd => of(simd))
}

#[inline(always)]
fn multiply_add<S: Simd>(simd: S) {
    let [factor, term] = black_box([S::f64s::splat(simd, 0.5); 2]);
    let mut chains = black_box([term; CHAINS]);
    for _ in 0..ROUNDS {
        for chain in &mut chains {
            *chain = chain.mul_add(factor, term);
        }
    }
    black_box(chains);
}
