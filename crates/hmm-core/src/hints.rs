//! Hints to the memory system. They change no value, and are the only `unsafe` in the project.
#![allow(unsafe_code)]

/// Asks for `bytes` from `address` on to be brought into the cache. The address need not be valid.
///
/// Wide observations stream from memory in bursts that the hardware does not foresee: without this, a diagonal
/// Gaussian update on 13 columns spends a quarter of its time waiting for them.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T, bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..bytes).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: every x86-64 has SSE, and a prefetch neither reads nor faults.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast::<i8>().wrapping_add(offset)) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (address, bytes);
}

/// A large list of zeros, in huge pages where the system grants them.
///
/// Filling a fresh list otherwise takes a page fault every 4 kB, which costs more than computing posteriors does.
pub fn zeros<T: Copy + Default>(length: usize) -> Vec<T> {
    in_huge_pages(vec![T::default(); length])
}

/// Has threads that start from now on share one heap, so that what one frees the others can use.
///
/// glibc otherwise keeps a heap for each. Reading a shuffled table under a budget of 128 MiB then left 150 MiB
/// resident, against 97 MiB with one heap.
pub fn share_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: this only sets a limit, under the allocator's own lock.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// Asks for huge pages behind all of a list's capacity that has not been touched yet.
pub(crate) fn in_huge_pages<T>(list: Vec<T>) -> Vec<T> {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let first = list.as_ptr().addr().next_multiple_of(HUGE_PAGE);
        let end = list.as_ptr().addr() + list.capacity() * size_of::<T>();
        let bytes = end.saturating_sub(first) / HUGE_PAGE * HUGE_PAGE;
        if bytes > 0 {
            // SAFETY: the range lies within the list's allocation, and this advice leaves its contents as they are.
            unsafe { libc::madvise(list.as_ptr().with_addr(first).cast_mut().cast(), bytes, libc::MADV_HUGEPAGE) };
        }
    }
    list
}
