//! Reading a store in many small steps that lie near each other.

use std::ops::Range;

use bytemuck::Pod;

use super::Store;
use super::scratch::PAGE;
use crate::vector::Lanes;

/// A read of fewer bytes than this would mostly pay for the call, so it takes [`AHEAD`] of them instead.
const SMALL: usize = 1 << 14;
const AHEAD: usize = 1 << 17;

/// A reader's copy of part of a store that is in the file. It is small enough to be used from the cache.
#[derive(Default)]
pub(crate) struct Window {
    extent: u64,
    entries: Range<usize>,
    /// The page of the extent that the last read began in.
    page: usize,
    buffer: Vec<Lanes>,
}

impl<T: Pod> Store<T> {
    /// Some entries of a store that no longer changes, from memory or else through `window`.
    #[inline]
    pub(crate) fn view<'a>(&'a self, range: Range<usize>, window: &'a mut Window) -> &'a [T] {
        let Some(extent) = &self.filed else { return &self.held[range] };
        if window.extent != extent.id || range.start < window.entries.start || range.end > window.entries.end {
            self.slide(range.clone(), window);
        }
        let bytes =
            &bytemuck::cast_slice::<_, u8>(&window.buffer)[(range.start - window.entries.start) * size_of::<T>()..];
        bytemuck::cast_slice(&bytes[..range.len() * size_of::<T>()])
    }

    /// Reads on in the direction of travel, and has the disk fetch what lies beyond while this is worked on.
    #[inline(never)]
    fn slide(&self, mut range: Range<usize>, window: &mut Window) {
        let (Some(extent), size) = (&self.filed, size_of::<T>()) else { return };
        if range.len() * size < SMALL {
            let backwards = window.extent == extent.id && range.start < window.entries.start;
            range = match backwards {
                true => range.end.saturating_sub(AHEAD / size)..range.end,
                false => range.start..self.len().min(range.start + AHEAD / size),
            };
        }
        let (page, bytes) = (range.start * size / PAGE, range.len() * size);
        for distance in
            (1..=if page == window.page { 0 } else { bytes.div_ceil(PAGE) }).map(|step| step + 1 + bytes / PAGE)
        {
            extent.fetch(if page > window.page { page + distance } else { page.wrapping_sub(distance) });
        }
        window.buffer.resize(bytes.div_ceil(size_of::<Lanes>()).max(window.buffer.len()), Lanes::default());
        let buffer = &mut bytemuck::cast_slice_mut::<_, u8>(&mut window.buffer)[..bytes];
        self.copy_to(range.start, bytemuck::cast_slice_mut(buffer));
        (window.extent, window.entries, window.page) = (extent.id, range, page);
    }
}
