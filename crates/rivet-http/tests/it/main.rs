//! The client against loopback servers.

mod plain;
mod tls;

use tokio::io::{AsyncRead, AsyncReadExt};

/// Reads a request's head, or returns `None` if the connection ends first.
async fn read_head(stream: &mut (impl AsyncRead + Unpin)) -> Option<String> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(stream.read_u8().await.ok()?);
    }
    String::from_utf8(head).ok()
}
