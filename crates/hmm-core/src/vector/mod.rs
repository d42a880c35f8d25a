//! Vector maths for the engine and for emission families.
//!
//! Data sits in memory as [`Lanes`]: eight numbers that belong to eight different observations. A kernel is an
//! `#[inline(always)]` function generic over [`Simd`], entered through [`dispatch!`], which picks the widest
//! instructions the machine has: a [`Vector`] is one AVX-512 register, two AVX2 registers or four NEON ones.

mod buffer;
mod maths;
mod outer;
mod table;
mod tile;

pub(crate) use buffer::Buffer;
use bytemuck::{Pod, Zeroable};
pub use fearless_simd::prelude::*;
pub use fearless_simd::{Level, dispatch};
pub(crate) use maths::exp_in_range;
pub use maths::{exp, ln, ln_1p};
pub use outer::outer_products;
pub(crate) use outer::{Totals, add_outer_products};
pub use table::{Table, scatter};
pub(crate) use table::{load_padded, transpose};
pub use tile::{Tile, TileMut};

/// Observations side by side in one [`Vector`].
pub const WIDTH: usize = 8;

/// [`Lanes`] held in registers.
pub type Vector<S> = fearless_simd::f64x8<S>;

/// A yes or no for each lane of a [`Vector`].
pub type Mask<S> = fearless_simd::mask64x8<S>;

/// One number for each of eight observations, filling one cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Lanes(pub [f64; WIDTH]);

impl Lanes {
    /// The same number in every lane.
    pub const fn all(value: f64) -> Self {
        Self([value; WIDTH])
    }

    /// Reads the lanes into registers.
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> Vector<S> {
        Vector::load_array_ref(simd, &self.0)
    }

    /// Overwrites the lanes.
    #[inline(always)]
    pub fn store<S: Simd>(&mut self, vector: Vector<S>) {
        vector.store_array(&mut self.0);
    }
}

/// The same number in every lane of a register.
#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f64) -> Vector<S> {
    Vector::splat(simd, value)
}

/// `value` where it exceeds `floor`, and `floor` elsewhere, also for NaN.
#[inline(always)]
pub fn at_least<S: Simd>(value: Vector<S>, floor: Vector<S>) -> Vector<S> {
    // Before AVX-512, the comparison compiles to one instruction and the precise maximum to three.
    if roomy::<S>() { value.max_precise(floor) } else { value.simd_gt(floor).select(value, floor) }
}

/// Whether a [`Vector`] is a single register, which leaves room for large register blocks.
#[inline(always)]
pub const fn roomy<S: Simd>() -> bool {
    <S::f64s as SimdBase<S>>::LEN >= WIDTH
}

/// Every instruction set this machine can run, widest first.
pub fn levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let found = [
        best.as_avx512().map(Level::Avx512),
        best.as_avx2().map(Level::Avx2),
        best.as_sse4_2().map(Level::Sse4_2),
        best.as_sse2().map(Level::Sse2),
    ];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    let found = [Some(best)];
    found.into_iter().flatten().collect()
}

/// The size of the next block when `remaining` items are cut into near-equal blocks of at most `largest`.
#[inline(always)]
pub fn next_block(remaining: usize, largest: usize) -> usize {
    remaining.div_ceil(remaining.div_ceil(largest))
}
