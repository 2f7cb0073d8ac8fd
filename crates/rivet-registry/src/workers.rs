//! The threads that own the connections: one that writes, and a few that read.

use std::io;
use std::sync::mpsc::{self, Receiver, SyncSender, TrySendError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use tokio::sync::oneshot;

use crate::config::Location;
use crate::sql::{self, Connection};
use crate::{Result, StoreError};

const READERS: usize = 2;
/// Calls that may wait for each kind of thread. More are refused at once.
const QUEUE: usize = 4096;
/// Writes in one transaction, which bounds how long other replicas wait for the lock.
const BATCH: usize = 256;
/// How long a caller waits for its turn and its answer.
const PATIENCE: Duration = Duration::from_secs(15);

/// Dropping it lets the threads finish what is queued, and then end.
pub(crate) struct Workers {
    reads: SyncSender<Read>,
    writes: SyncSender<Box<dyn Write>>,
}

type Read = Box<dyn FnOnce(&mut Link) + Send>;

impl Workers {
    /// Each thread connects when it is first needed.
    pub(crate) fn start(location: &Arc<Location>) -> io::Result<Self> {
        let (reads, queue) = mpsc::sync_channel::<Read>(QUEUE);
        let queue = Arc::new(Mutex::new(queue));
        for _ in 0..READERS {
            let queue = Arc::clone(&queue);
            spawn("registry-read", location, move |mut link| {
                let next = || queue.lock().ok()?.recv().ok();
                while let Some(read) = next() {
                    read(&mut link);
                }
            })?;
        }
        let (writes, queue) = mpsc::sync_channel(QUEUE);
        spawn("registry-write", location, move |link| write_in_batches(link, &queue))?;
        Ok(Self { reads, writes })
    }

    pub(crate) async fn read<T: Send + 'static>(
        &self,
        work: impl Fn(&mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (caller, answer) = oneshot::channel();
        let read: Read = Box::new(move |link| {
            if !caller.is_closed() {
                let _ = caller.send(link.retrying(work));
            }
        });
        outcome(self.reads.try_send(read), answer).await
    }

    /// Runs `work` in a transaction, and answers once that is durable.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (caller, answer) = oneshot::channel();
        let write: Box<dyn Write> = Box::new(Call { work: Some(work), value: None, caller });
        outcome(self.writes.try_send(write), answer).await
    }
}

async fn outcome<T, J>(
    queued: std::result::Result<(), TrySendError<J>>,
    answer: oneshot::Receiver<Result<T>>,
) -> Result<T> {
    let failure = match queued {
        Err(TrySendError::Full(_)) => "too many calls are waiting for it",
        _ => match tokio::time::timeout(PATIENCE, answer).await {
            Ok(Ok(result)) => return result,
            Ok(Err(_)) => "its thread has stopped",
            Err(_) => "it does not answer",
        },
    };
    Err(StoreError(failure.into()))
}

/// Starts a thread with a connection of its own.
pub(crate) fn spawn(
    name: &str,
    location: &Arc<Location>,
    work: impl FnOnce(Link) + Send + 'static,
) -> io::Result<()> {
    let location = Arc::clone(location);
    let thread = thread::Builder::new().name(name.into());
    thread.spawn(move || work(Link { location, connection: None })).map(drop)
}

/// A connection that is made when it is needed, and made again after any error.
pub(crate) struct Link {
    location: Arc<Location>,
    connection: Option<Box<Connection>>,
}

impl Link {
    /// A kept connection is found dead only by using it, so its failure earns a second try.
    pub(crate) fn retrying<T>(&mut self, work: impl Fn(&mut Connection) -> Result<T>) -> Result<T> {
        let kept = self.connection.is_some();
        self.once(&work).or_else(|error| if kept { self.once(&work) } else { Err(error) })
    }

    fn once<T>(&mut self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let mut connection = self.connection.take().map_or_else(|| sql::open(&self.location), Ok);
        let result = match &mut connection {
            Ok(connection) => work(&mut **connection),
            Err(error) => Err(error.clone()),
        };
        self.connection = connection.ok().filter(|_| result.is_ok());
        result.map_err(|StoreError(cause)| StoreError(format!("{}: {cause}", self.location)))
    }
}

fn write_in_batches(mut link: Link, queue: &Receiver<Box<dyn Write>>) {
    while let Ok(first) = queue.recv() {
        let begun = link.retrying(|connection| connection.begin());
        // Gathered after the wait for the lock, so that those who came meanwhile share it.
        let mut batch = vec![first];
        batch.extend(queue.try_iter().take(BATCH - 1));
        let committed = begun.and_then(|()| {
            link.once(|connection| {
                batch.iter_mut().try_for_each(|write| write.run(connection))?;
                connection.commit()
            })
        });
        for write in batch {
            write.answer(committed.clone());
        }
    }
}

trait Write: Send {
    fn run(&mut self, connection: &mut Connection) -> Result<()>;
    fn answer(self: Box<Self>, committed: Result<()>);
}

struct Call<F, T> {
    work: Option<F>,
    value: Option<T>,
    caller: oneshot::Sender<Result<T>>,
}

impl<F: FnOnce(&mut Connection) -> Result<T> + Send, T: Send> Write for Call<F, T> {
    fn run(&mut self, connection: &mut Connection) -> Result<()> {
        if let Some(work) = self.work.take().filter(|_| !self.caller.is_closed()) {
            self.value = Some(work(connection)?);
        }
        Ok(())
    }

    fn answer(self: Box<Self>, committed: Result<()>) {
        let Self { value, caller, .. } = *self;
        if let Some(result) = committed.map(|()| value).transpose() {
            let _ = caller.send(result);
        }
    }
}
