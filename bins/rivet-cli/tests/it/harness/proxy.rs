//! A TCP balancer on loopback that can hold a connection still between two reads.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread;

/// Gives each connection to the next backend that accepts it.
pub(crate) struct Proxy {
    address: SocketAddr,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    /// How many more pieces each trap lets by.
    traps: Mutex<Vec<(u32, Sender<Held>)>>,
    closed: AtomicBool,
}

/// Numbered servers, which may come and go behind several proxies.
#[derive(Clone, Default)]
pub(crate) struct Backends(Arc<Mutex<BTreeMap<usize, SocketAddr>>>);

/// Bytes that one side has sent and the other has not got. They go on when this is dropped.
pub(crate) struct Held {
    connection: Arc<Connection>,
    _release: Sender<()>,
}

struct Connection {
    backend: usize,
    sides: [TcpStream; 2],
}

impl Proxy {
    pub(crate) fn to(backend: SocketAddr) -> Self {
        let backends = Backends::default();
        backends.add(0, backend);
        Self::balancing(backends)
    }

    pub(crate) fn balancing(backends: Backends) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let proxy = Self { address: listener.local_addr().unwrap(), shared: Arc::default() };
        let shared = Arc::clone(&proxy.shared);
        thread::spawn(move || {
            let is_open = |_: &TcpStream| !shared.closed.load(Ordering::SeqCst);
            for (turn, client) in listener.incoming().flatten().take_while(is_open).enumerate() {
                let Some((backend, server)) = backends.connect(turn) else { continue };
                let connection = Arc::new(Connection { backend, sides: [client, server] });
                for side in 0..2 {
                    let (shared, connection) = (Arc::clone(&shared), Arc::clone(&connection));
                    thread::spawn(move || shared.pump(&connection, side));
                }
            }
        });
        proxy
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    /// Lets so many pieces by, of any connection and in either direction, and holds the next.
    pub(crate) fn trap(&self, after: u32) -> Receiver<Held> {
        let (sender, receiver) = mpsc::channel();
        self.shared.traps.lock().unwrap().push((after, sender));
        receiver
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.closed.store(true, Ordering::SeqCst);
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn pump(&self, connection: &Arc<Connection>, side: usize) {
        let (mut from, mut to) = (&connection.sides[side], &connection.sides[1 - side]);
        let _ = to.set_nodelay(true);
        let mut piece = vec![0; 32 << 10];
        while let Ok(length @ 1..) = from.read(&mut piece) {
            for trap in self.sprung() {
                let (_release, released) = mpsc::channel();
                let _ = trap.send(Held { connection: Arc::clone(connection), _release });
                let _ = released.recv();
            }
            if to.write_all(&piece[..length]).is_err() {
                return connection.cut();
            }
        }
        let _ = to.shutdown(Shutdown::Write);
    }

    /// Counts one piece against every trap, and takes those that it springs.
    fn sprung(&self) -> Vec<Sender<Held>> {
        let mut traps = self.traps.lock().unwrap();
        let sprung = traps.extract_if(.., |(after, _)| *after == 0).map(|it| it.1).collect();
        traps.iter_mut().for_each(|(after, _)| *after -= 1);
        sprung
    }
}

impl Backends {
    pub(crate) fn add(&self, number: usize, address: SocketAddr) {
        self.0.lock().unwrap().insert(number, address);
    }

    pub(crate) fn remove(&self, number: usize) {
        self.0.lock().unwrap().remove(&number);
    }

    fn connect(&self, turn: usize) -> Option<(usize, TcpStream)> {
        let all = self.0.lock().unwrap().clone();
        let mut in_turn = all.iter().cycle().skip(turn % all.len().max(1)).take(all.len());
        in_turn.find_map(|(number, address)| Some((*number, TcpStream::connect(address).ok()?)))
    }
}

impl Held {
    /// The number of the connection's backend.
    pub(crate) fn backend(&self) -> usize {
        self.connection.backend
    }

    /// Closes both sides, and loses the bytes.
    pub(crate) fn cut(self) {
        self.connection.cut();
    }
}

impl Connection {
    fn cut(&self) {
        for side in &self.sides {
            let _ = side.shutdown(Shutdown::Both);
        }
    }
}
