//! The worker threads: one rayon pool of our own for each process, since a pool is dead after
//! `fork`.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How long the number of cores is kept before it is read again.
const CORES_KEPT: Duration = Duration::from_millis(20);

/// A count of workers that are free to be borrowed.
pub struct Spare(AtomicUsize);

impl Spare {
    pub fn new(count: usize) -> Self {
        Self(AtomicUsize::new(count))
    }

    /// Takes up to `wanted` and says how many.
    pub fn take(&self, wanted: usize) -> usize {
        let take = |free: usize| Some(free.saturating_sub(wanted));
        self.0
            .try_update(Ordering::AcqRel, Ordering::Acquire, take)
            .unwrap_or(0)
            .min(wanted)
    }

    pub fn give_back(&self, count: usize) {
        self.0.fetch_add(count, Ordering::AcqRel);
    }
}

/// The process's worker threads, which all jobs share.
pub struct Pool {
    pub threads: rayon::ThreadPool,
    /// Work goes only to free workers, so a short call never queues behind another caller's fit.
    pub spare: Spare,
}

struct Process {
    id: u32,
    pool: Option<Arc<Pool>>,
    cores: Option<Cores>,
}

/// The number of cores, and when it was read.
struct Cores {
    count: usize,
    read_at: Instant,
}

static PROCESS: Mutex<Process> = Mutex::new(Process {
    id: 0,
    pool: None,
    cores: None,
});

fn with_process<R>(action: impl FnOnce(&mut Process) -> R) -> R {
    let mut process = PROCESS.lock().unwrap_or_else(PoisonError::into_inner);
    if process.id != std::process::id() {
        // The parent's threads do not exist here, and dropping their pool would signal them.
        std::mem::forget(process.pool.take());
        *process = Process {
            id: std::process::id(),
            pool: None,
            cores: None,
        };
    }
    action(&mut process)
}

/// A pool with at least this many workers, unless the system refuses to start them.
pub fn with_workers(count: usize) -> Option<Arc<Pool>> {
    with_process(|process| {
        if process
            .pool
            .as_ref()
            .is_none_or(|pool| pool.threads.current_num_threads() < count)
        {
            let builder = rayon::ThreadPoolBuilder::new().num_threads(count);
            let threads = builder
                .thread_name(|index| format!("ogive-{index}"))
                .build()
                .ok()?;
            process.pool = Some(Arc::new(Pool {
                threads,
                spare: Spare::new(count),
            }));
        }
        process.pool.clone()
    })
}

/// Cores that affinity and quota allow, capped by `OMP_NUM_THREADS`.
pub fn usable_cores() -> usize {
    // Reading the quota costs as much as a small pass, so the answer is kept for a moment.
    let cores = with_process(|process| {
        process
            .cores
            .take_if(|cores| cores.read_at.elapsed() > CORES_KEPT);
        let read = || Cores {
            count: std::thread::available_parallelism().map_or(1, usize::from),
            read_at: Instant::now(),
        };
        process.cores.get_or_insert_with(read).count
    });
    let cap = std::env::var("OMP_NUM_THREADS").ok();
    let cap = cap.and_then(|text| text.split(',').next()?.trim().parse::<usize>().ok());
    cap.filter(|&cap| cap > 0)
        .map_or(cores, |cap| cap.min(cores))
}
