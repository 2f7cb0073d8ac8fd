//! A fixed set of threads for compiles, behind a bounded queue at which nodes take turns.

use std::collections::VecDeque;
use std::collections::hash_map::{Entry, HashMap};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex};

use rivet_catalog::Digest;
use tokio::sync::oneshot;

use crate::lock;

/// The evaluator maps a new stack whenever it runs short, which it should not on every compile.
pub(crate) const STACK_BYTES: usize = 32 << 20;

/// Dropping the pool lets its threads finish what is queued, and then end.
pub(crate) struct Pool {
    shared: Arc<Shared>,
    capacity: usize,
    share: usize,
}

/// Why a job gave no result.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Unfinished {
    /// There was no room, or its place was given to a node that had fewer jobs waiting.
    Overloaded,
    Panicked,
}

struct Shared {
    queue: Mutex<Queue>,
    /// One for each thread.
    wake: Vec<Condvar>,
}

#[derive(Default)]
struct Queue {
    /// Each node's jobs, oldest first. None is empty.
    jobs: HashMap<Digest, VecDeque<Job>>,
    /// The keys of `jobs`, in the order of their turns.
    turns: VecDeque<Digest>,
    length: usize,
    /// The threads that wait. The last to finish is woken first: its heap is warm, and the spare
    /// ones then hold no memory.
    idle: Vec<usize>,
    closed: bool,
}

type Job = Box<dyn FnOnce() + Send>;

impl Pool {
    /// `share` is how many places a node may keep when others want them.
    pub(crate) fn new(threads: usize, capacity: usize, share: usize) -> io::Result<Self> {
        let wake = (0..threads).map(|_| Condvar::new()).collect();
        let pool =
            Self { shared: Arc::new(Shared { queue: Mutex::default(), wake }), capacity, share };
        for number in 0..threads {
            let shared = Arc::clone(&pool.shared);
            let thread = std::thread::Builder::new().name("compile".into());
            thread.stack_size(STACK_BYTES).spawn(move || shared.serve(number))?;
        }
        Ok(pool)
    }

    /// How many jobs no thread has taken yet.
    pub(crate) fn waiting(&self) -> usize {
        lock(&self.shared.queue).length
    }

    /// Queues `work` at once. It is skipped if the future is dropped before its turn.
    pub(crate) fn run<T, F>(
        &self,
        node: Digest,
        work: F,
    ) -> impl Future<Output = Result<T, Unfinished>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
    {
        let (sender, receiver) = oneshot::channel();
        let work = Box::new(move || {
            if !sender.is_closed() {
                let result = catch_unwind(AssertUnwindSafe(work));
                let _ = sender.send(result.map_err(|_| Unfinished::Panicked));
            }
        });
        let mut queue = lock(&self.shared.queue);
        if queue.length < self.capacity || queue.displace_for(node, self.share) {
            queue.push(node, work);
            if let Some(thread) = queue.idle.pop() {
                drop(queue);
                self.shared.wake[thread].notify_one();
            }
        }
        // A job that is dropped unrun, here or later, closes its channel.
        async { receiver.await.unwrap_or(Err(Unfinished::Overloaded)) }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        lock(&self.shared.queue).closed = true;
        self.shared.wake.iter().for_each(Condvar::notify_one);
    }
}

impl Shared {
    fn serve(&self, thread: usize) {
        while let Some(job) = self.next(thread) {
            job();
        }
    }

    fn next(&self, thread: usize) -> Option<Job> {
        let mut queue = lock(&self.queue);
        while queue.length == 0 && !queue.closed {
            queue.idle.push(thread);
            queue = self.wake[thread].wait(queue).ok()?;
            // It is still listed if nobody woke it.
            queue.idle.retain(|idle| *idle != thread);
        }
        queue.pop()
    }
}

impl Queue {
    fn push(&mut self, node: Digest, job: Job) {
        let jobs = self.jobs.entry(node).or_default();
        if jobs.is_empty() {
            self.turns.push_back(node);
        }
        jobs.push_back(job);
        self.length += 1;
    }

    /// The oldest job of the node whose turn it is.
    fn pop(&mut self) -> Option<Job> {
        let node = self.turns.pop_front()?;
        let Entry::Occupied(mut jobs) = self.jobs.entry(node) else { return None };
        let job = jobs.get_mut().pop_front();
        if jobs.get().is_empty() {
            jobs.remove();
        } else {
            self.turns.push_back(node);
        }
        self.length -= 1;
        job
    }

    /// Drops the newest job of the node that is furthest over its share, for one that is under.
    /// A share is at least one, so no node loses its last.
    fn displace_for(&mut self, newcomer: Digest, share: usize) -> bool {
        if self.jobs.get(&newcomer).is_some_and(|jobs| jobs.len() >= share) {
            return false;
        }
        let greediest = self.jobs.values_mut().max_by_key(|jobs| jobs.len());
        let dropped = greediest.filter(|jobs| jobs.len() > share).and_then(VecDeque::pop_back);
        self.length -= usize::from(dropped.is_some());
        dropped.is_some()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    fn node(name: &str) -> Digest {
        Digest::of(name.as_bytes())
    }

    /// Occupies one thread until the sender is dropped.
    fn occupy(pool: &Pool) -> (mpsc::Sender<()>, impl Future + use<>) {
        let (started, has_started) = mpsc::channel();
        let (release, released) = mpsc::channel();
        let job = pool.run(node("slow"), move || {
            started.send(()).unwrap();
            released.recv().ok()
        });
        has_started.recv().unwrap();
        (release, job)
    }

    #[tokio::test]
    async fn a_full_queue_refuses_at_once_and_a_greedy_node_gives_way() {
        let pool = Pool::new(1, 3, 1).unwrap();
        let (release, _slow) = occupy(&pool);
        let [first, second, third, fourth] =
            [1, 2, 3, 4].map(|n| pool.run(node("greedy"), move || n));
        assert_eq!(fourth.await, Err(Unfinished::Overloaded));

        let modest = pool.run(node("modest"), || 5);
        assert_eq!(third.await, Err(Unfinished::Overloaded));
        assert_eq!(pool.run(node("modest"), || 6).await, Err(Unfinished::Overloaded));

        drop(release);
        assert_eq!([first.await, second.await, modest.await], [Ok(1), Ok(2), Ok(5)]);
    }

    #[tokio::test]
    async fn nodes_take_turns_however_many_jobs_each_has() {
        let (pool, order) = (Pool::new(1, 9, 9).unwrap(), Arc::new(Mutex::new(String::new())));
        let (release, _slow) = occupy(&pool);
        let jobs = ["a", "a", "a", "a", "b", "b", "c"].map(|name| {
            let order = Arc::clone(&order);
            pool.run(node(name), move || lock(&order).push_str(name))
        });
        drop(release);
        futures_util::future::try_join_all(jobs).await.unwrap();
        assert_eq!(*lock(&order), "abcabaa");
    }

    #[tokio::test]
    async fn a_slow_job_blocks_no_other() {
        let pool = Pool::new(2, 1, 1).unwrap();
        let _slow = occupy(&pool);
        assert_eq!(pool.run(node("quick"), || 1).await, Ok(1));
    }

    #[tokio::test]
    async fn a_panic_costs_no_thread() {
        let pool = Pool::new(1, 1, 1).unwrap();
        assert_eq!(pool.run(node("a"), || -> u8 { panic!() }).await, Err(Unfinished::Panicked));
        assert_eq!(pool.run(node("a"), || 1).await, Ok(1));
    }
}
