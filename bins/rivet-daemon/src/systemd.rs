//! The one message of `sd_notify(3)` that a unit with `Type=notify` needs.

use std::ffi::OsStr;
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

/// Tells the unit that started this process, if one waits to hear, that it listens and takes signals.
pub(crate) fn ready() {
    if let Some(Err(error)) = std::env::var_os("NOTIFY_SOCKET").as_deref().map(notify) {
        tracing::warn!(%error, "cannot tell systemd that the service is ready");
    }
}

fn notify(socket: &OsStr) -> io::Result<()> {
    let address = match socket.as_bytes().strip_prefix(b"@") {
        Some(name) => SocketAddr::from_abstract_name(name),
        None => SocketAddr::from_pathname(socket),
    };
    UnixDatagram::unbound()?.send_to_addr(b"READY=1", &address?).map(drop)
}
