//! Memory held back during a call, so that running out is an error and not the end of the process.
//!
//! Rust aborts when an ordinary allocation fails, which it does only under a cap on the process.
//! Under one, a call therefore maps a reserve and leaves it untouched. An allocation that fails is
//! tried again with the reserve given up, and the call stops at its next check. [`hold`] keeps the
//! reserve as large as what may be allocated between two checks.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::error::{Error, Result};

/// Enough for buffers that do not grow with the data or the model.
const LEAST_BYTES: usize = 8 << 20;

static RESERVE: Mutex<Option<Mapping>> = Mutex::new(None);
/// Calls that are running under a cap.
static CALLS: AtomicUsize = AtomicUsize::new(0);
static IS_SPENT: AtomicBool = AtomicBool::new(false);

fn reserve() -> MutexGuard<'static, Option<Mapping>> {
    RESERVE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Fails once an allocation has.
pub fn check() -> Result<()> {
    if IS_SPENT.load(Ordering::Relaxed) {
        return Err(Error::Limit(
            "there is not enough memory under this process's limit; raise the limit, or use fewer \
             rows or a smaller model"
                .into(),
        ));
    }
    Ok(())
}

/// Makes the reserve large enough for `count` things of this many bytes, if a call is under a cap.
pub fn hold(count: usize, bytes_each: usize) -> Result<()> {
    if CALLS.load(Ordering::Relaxed) > 0 && !IS_SPENT.load(Ordering::Relaxed) {
        let bytes = count.saturating_mul(bytes_each).saturating_add(LEAST_BYTES);
        let mut reserve = reserve();
        if reserve.as_ref().is_none_or(|mapping| mapping.bytes < bytes) {
            drop(reserve.take());
            *reserve = Mapping::new(bytes);
            IS_SPENT.fetch_or(reserve.is_none(), Ordering::Relaxed);
        }
    }
    check()
}

/// A call under a cap. The reserve lasts for as long as any does.
pub struct CappedCall(());

impl CappedCall {
    /// `None` if the process has no cap.
    pub fn begin() -> Option<Self> {
        is_capped().then(|| {
            CALLS.fetch_add(1, Ordering::Relaxed);
            Self(())
        })
    }
}

impl Drop for CappedCall {
    fn drop(&mut self) {
        let mut reserve = reserve();
        if CALLS.fetch_sub(1, Ordering::Relaxed) == 1 {
            *reserve = None;
            IS_SPENT.store(false, Ordering::Relaxed);
        }
    }
}

/// The system's allocator, which falls back on the reserve.
pub struct Allocator;

#[inline]
fn with_second_try(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let address = allocate();
    if !address.is_null() || CALLS.load(Ordering::Relaxed) == 0 {
        return address;
    }
    IS_SPENT.store(true, Ordering::Relaxed);
    *reserve() = None;
    allocate()
}

// SAFETY: each method hands its caller's promises on to `System`. A failed `realloc` leaves the old
// block as it was, so it may be tried again. Giving up the reserve neither allocates nor unwinds.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        with_second_try(|| unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        with_second_try(|| unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: as above.
        with_second_try(|| unsafe { System.realloc(block, layout, bytes) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Pages that count against a cap, and take no memory since they are never touched.
struct Mapping {
    #[cfg(target_os = "linux")]
    address: usize,
    bytes: usize,
}

#[cfg(target_os = "linux")]
fn is_capped() -> bool {
    [libc::RLIMIT_AS, libc::RLIMIT_DATA]
        .into_iter()
        .any(|resource| {
            let mut limit = libc::rlimit {
                rlim_cur: libc::RLIM_INFINITY,
                rlim_max: 0,
            };
            // SAFETY: the call only writes to `limit`.
            unsafe { libc::getrlimit(resource, &mut limit) };
            limit.rlim_cur != libc::RLIM_INFINITY
        })
}

#[cfg(target_os = "linux")]
impl Mapping {
    fn new(bytes: usize) -> Option<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping overlaps nothing.
        let address = unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, kind, -1, 0) };
        (address != libc::MAP_FAILED).then(|| Self {
            address: address as usize,
            bytes,
        })
    }
}

#[cfg(target_os = "linux")]
impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: these are the pages that `new` mapped, and nothing refers to them.
        unsafe { libc::munmap(self.address as *mut _, self.bytes) };
    }
}

/// Only on Linux is there a reserve.
#[cfg(not(target_os = "linux"))]
fn is_capped() -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
impl Mapping {
    fn new(bytes: usize) -> Option<Self> {
        Some(Self { bytes })
    }
}
