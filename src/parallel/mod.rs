//! Threads, interruption and progress for one call.
//!
//! Tasks are cut by the size of the work alone and their results are combined in order, so the
//! number of threads never changes a result.

mod pool;

use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use bytemuck::Zeroable;
use pool::{Pool, Spare};

use crate::data::{Rows, Tile};
use crate::error::{Error, Result};
use crate::limits;
use crate::simd::{TILE, reserve};

/// Multiply-adds below which a task is not worth handing to another thread.
pub const TASK_WORK: usize = 400_000;
/// The least time between two polls of the caller for an interruption.
const POLL_INTERVAL: Duration = Duration::from_millis(25);
/// Progress is counted atomically, as a whole number of one over this.
const PROGRESS_UNIT: f64 = (1u64 << 48) as f64;
/// How long a waiting thread spins before it parks.
const SPIN: Duration = Duration::from_micros(200);
/// How long it then parks between checks for an interruption.
const PARK: Duration = Duration::from_millis(5);
/// A job starts threads only if it has work for this many tasks.
const TASKS_FOR_THREADS: usize = 10;
/// A factorisation of this many multiply-adds is too long to wait for without a check.
const LONG_WORK: usize = 2_000_000_000;
/// A task that writes rows is this many times the usual size.
const WRITING_TASK: usize = 4;

/// Called on the caller's thread with the fraction done; returns whether to go on.
pub type Poll<'a> = &'a (dyn Fn(f64) -> bool + Sync);

/// `n_jobs` is as in scikit-learn, with `None` for every usable core.
pub fn threads(n_jobs: Option<isize>) -> usize {
    match n_jobs.unwrap_or(-1) {
        count @ 1.. => count.unsigned_abs().min(limits::THREADS),
        below => (pool::usable_cores() + 1)
            .saturating_sub(below.unsigned_abs())
            .max(1),
    }
}

/// One call into the library. The thread that makes it works too, beside borrowed workers.
pub struct Job<'a> {
    pool: Option<Arc<Pool>>,
    spare: Spare,
    caller: Thread,
    poll: Option<Poll<'a>>,
    last_poll: Mutex<Option<Instant>>,
    cancelled: AtomicBool,
    done: AtomicU64,
}

impl<'a> Job<'a> {
    /// `work` is a rough count of multiply-adds: small calls start no thread.
    pub fn new(n_jobs: Option<isize>, work: usize, poll: Option<Poll<'a>>) -> Self {
        let threads = if work < TASKS_FOR_THREADS * TASK_WORK {
            1
        } else {
            threads(n_jobs)
        };
        Self {
            pool: (threads > 1)
                .then(|| pool::with_workers(threads - 1))
                .flatten(),
            spare: Spare::new(threads - 1),
            caller: thread::current(),
            poll,
            last_poll: Mutex::new(None),
            cancelled: AtomicBool::new(false),
            done: AtomicU64::new(0),
        }
    }

    /// Fails once the job has been interrupted or memory has run out. Long loops call this every few
    /// milliseconds.
    pub fn check(&self) -> Result<()> {
        if let Some(poll) = self.poll
            && thread::current().id() == self.caller.id()
            && !self.cancelled.load(Ordering::Relaxed)
        {
            let mut last = self
                .last_poll
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            if last.get_or_insert_with(Instant::now).elapsed() >= POLL_INTERVAL {
                let go_on = poll(self.done.load(Ordering::Relaxed) as f64 / PROGRESS_UNIT);
                self.cancelled.fetch_or(!go_on, Ordering::Relaxed);
                *last = Some(Instant::now());
            }
        }
        if self.cancelled.load(Ordering::Relaxed) {
            Err(Error::Interrupted)
        } else {
            reserve::check()
        }
    }

    /// Makes every later check fail.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Records that this fraction of the whole job has been done.
    pub fn advance(&self, fraction: f64) {
        self.done
            .fetch_add((fraction * PROGRESS_UNIT) as u64, Ordering::Relaxed);
    }

    /// Runs `task(scratch, index, item)` on every item, and gives the first error in item order.
    ///
    /// Each thread has its own entry of `scratch`, which grows by `make` and may be kept for reuse.
    pub fn for_each_with<Item: Send, Scratch: Send>(
        &self,
        items: impl ExactSizeIterator<Item = Item> + Send,
        scratch: &mut Vec<Scratch>,
        make: impl Fn() -> Scratch,
        task: impl Fn(&mut Scratch, usize, Item) -> Result<()> + Sync,
    ) -> Result<()> {
        let helpers = self.borrow_workers(items.len().saturating_sub(1));
        if scratch.len() <= helpers {
            scratch.resize_with(helpers + 1, make);
        }
        let (own, others) = scratch.split_at_mut(1);
        let (Some(pool), 1..) = (&self.pool, helpers) else {
            return items
                .enumerate()
                .try_for_each(|(index, item)| task(&mut own[0], index, item));
        };

        let queue = Mutex::new((items.enumerate(), None::<(usize, Error)>));
        let lock = || queue.lock().unwrap_or_else(PoisonError::into_inner);
        let next = || Some(lock()).filter(|queue| queue.1.is_none())?.0.next();
        let drain = |scratch: &mut Scratch| {
            while let Some((index, item)) = next() {
                if let Err(error) = task(scratch, index, item) {
                    let failure = &mut lock().1;
                    if failure.as_ref().is_none_or(|(first, _)| index < *first) {
                        *failure = Some((index, error));
                    }
                }
            }
        };
        let running = AtomicUsize::new(helpers);
        let waiter = thread::current();
        pool.threads.in_place_scope(|scope| {
            for scratch in &mut others[..helpers] {
                scope.spawn(|_| {
                    let _shift = Shift {
                        job: self,
                        pool,
                        running: &running,
                        waiter: &waiter,
                    };
                    drain(scratch);
                });
            }
            drain(&mut own[0]);
            self.wait_until(|| running.load(Ordering::Acquire) == 0);
        });
        lock().1.take().map_or(Ok(()), |(_, error)| Err(error))
    }

    /// The results of `task(0)`, `task(1)` and so on, in order.
    pub fn map<R: Send>(
        &self,
        count: usize,
        task: impl Fn(usize) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let mut results: Vec<Option<R>> = (0..count).map(|_| None).collect();
        self.for_each_with(
            results.iter_mut(),
            &mut Vec::new(),
            || (),
            |_, index, result| {
                self.check()?;
                *result = Some(task(index)?);
                Ok(())
            },
        )?;
        Ok(results.into_iter().flatten().collect())
    }

    /// Two tasks side by side.
    pub fn join<A: Send, B: Send>(
        &self,
        first: impl Fn() -> Result<A> + Sync,
        second: impl Fn() -> Result<B> + Sync,
    ) -> Result<(A, B)> {
        let mut both = self.map(2, |index| {
            Ok((
                (index == 0).then(&first).transpose()?,
                (index == 1).then(&second).transpose()?,
            ))
        })?;
        Ok(both[0]
            .0
            .take()
            .zip(both[1].1.take())
            .expect("both tasks have run"))
    }

    /// A row-major matrix with `width` numbers for each of `rows`, filled tile by tile.
    pub fn map_tiles<T: Zeroable + Send, Scratch: Send>(
        &self,
        rows: Rows,
        width: usize,
        work_per_row: usize,
        make: impl Fn() -> Scratch,
        task: impl Fn(&mut Scratch, &Tile, &mut [T]) + Sync,
    ) -> Result<Vec<T>> {
        let mut result = limits::zeros(rows.len(), width)?;
        let step = rows_per_task(work_per_row);
        let chunks = result.chunks_mut(step * width.max(1));
        self.for_each_with(chunks, &mut Vec::new(), make, |scratch, index, chunk| {
            let tiles = rows.tiles(index * step..rows.len().min((index + 1) * step));
            tiles
                .zip(chunk.chunks_mut(TILE * width))
                .for_each(|(tile, to)| task(scratch, &tile, to));
            self.check()
        })?;
        Ok(result)
    }

    /// Runs a factorisation, which cannot be interrupted. A long one goes to a thread of its own,
    /// which is left to finish unheard if the job is interrupted.
    pub fn uninterruptible<R: Send + 'static>(
        &self,
        work: usize,
        task: impl FnOnce() -> R + Send + 'static,
    ) -> Result<R> {
        self.check()?;
        if work < LONG_WORK {
            return Ok(task());
        }
        let worker = thread::Builder::new()
            .spawn(task)
            .map_err(|error| Error::Limit(format!("a thread could not be started: {error}")))?;
        self.wait_until(|| worker.is_finished() || self.cancelled.load(Ordering::Relaxed));
        self.check()?;
        Ok(worker.join().unwrap_or_else(|panic| resume_unwind(panic)))
    }

    fn borrow_workers(&self, wanted: usize) -> usize {
        let (Some(pool), 1..) = (&self.pool, wanted) else {
            return 0;
        };
        let allowed = self.spare.take(wanted);
        let granted = pool.spare.take(allowed);
        self.spare.give_back(allowed - granted);
        granted
    }

    /// Spins at first, because waking a thread takes longer than the tail of a short pass.
    fn wait_until(&self, finished: impl Fn() -> bool) {
        let start = Instant::now();
        while !finished() {
            if start.elapsed() < SPIN {
                thread::yield_now();
            } else {
                thread::park_timeout(PARK);
                // An interruption reaches the tasks through their own checks.
                self.check().ok();
            }
        }
    }
}

/// A borrowed worker's turn, which ends even if its task panics.
struct Shift<'a> {
    job: &'a Job<'a>,
    pool: &'a Pool,
    running: &'a AtomicUsize,
    waiter: &'a Thread,
}

impl Drop for Shift<'_> {
    fn drop(&mut self) {
        self.pool.spare.give_back(1);
        self.job.spare.give_back(1);
        self.running.fetch_sub(1, Ordering::Release);
        self.waiter.unpark();
    }
}

/// Cuts `rows` rows into at most `most` blocks of whole tiles, each worth a task.
pub fn blocks(
    rows: usize,
    work_per_row: usize,
    most: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> + Clone + Send {
    let tiles = rows.div_ceil(TILE);
    let count = (rows.saturating_mul(work_per_row) / TASK_WORK)
        .min(most)
        .min(tiles)
        .max(1);
    // A power of two shares out evenly among the usual numbers of cores.
    let count = 1usize << count.ilog2();
    let edge = move |block: usize| (block * tiles / count * TILE).min(rows);
    (0..count).map(move |block| edge(block)..edge(block + 1))
}

/// Whole tiles of rows that make a task, for work that writes rows and sums nothing.
pub fn rows_per_task(work_per_row: usize) -> usize {
    (WRITING_TASK * TASK_WORK)
        .div_ceil(work_per_row.max(1))
        .next_multiple_of(TILE)
}
