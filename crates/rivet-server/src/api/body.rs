//! The body of an answer, sent without being copied.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response};
use hyper::body::{Frame, SizeHint};
use serde::Serialize;

use super::shares::Share;
use crate::net::Activity;

/// An answer leaves in pieces of this size at most, so that a slow download shows progress.
const PIECE_BYTES: usize = 256 << 10;

/// A successful answer of `value`.
pub(super) fn json(value: &impl Serialize) -> Response<Body> {
    json_parts([serde_json::to_vec(value).expect("wire types serialize").into()])
}

/// A successful answer whose JSON is `parts`, end to end.
pub(super) fn json_parts<const N: usize>(parts: [Bytes; N]) -> Response<Body> {
    let length = parts.iter().map(|part| part.len() as u64).sum();
    typed(Body::new(parts.into(), stream::empty().boxed(), length), "application/json")
}

/// A successful answer of `length` bytes, read as the peer takes them.
pub(super) fn download(
    length: u64,
    bytes: BoxStream<'static, io::Result<Bytes>>,
) -> Response<Body> {
    typed(Body::new(VecDeque::new(), bytes, length), "application/octet-stream")
}

fn typed(body: Body, content_type: &'static str) -> Response<Body> {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// The body of any answer.
pub(crate) struct Body {
    ready: VecDeque<Bytes>,
    rest: BoxStream<'static, io::Result<Bytes>>,
    /// What is left to send.
    length: u64,
    activity: Option<Arc<Activity>>,
    place: Option<Share>,
}

/// It takes the request's place with it into the buffers of a peer that may not be reading.
struct LastPiece {
    bytes: Bytes,
    _place: Share,
}

impl AsRef<[u8]> for LastPiece {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Body {
    fn new(
        ready: VecDeque<Bytes>,
        rest: BoxStream<'static, io::Result<Bytes>>,
        length: u64,
    ) -> Self {
        Self { ready, rest, length, activity: None, place: None }
    }

    /// Keeps the request in progress until all of its answer has left.
    pub(super) fn hold(&mut self, place: Share) {
        self.place = Some(place);
    }

    /// Counts each piece that leaves as progress of the connection.
    pub(super) fn report_to(&mut self, activity: &Arc<Activity>) {
        self.activity = Some(Arc::clone(activity));
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let mut piece = match self.ready.pop_front() {
            Some(part) => part,
            None => match ready!(self.rest.poll_next_unpin(cx)).transpose()? {
                Some(part) => part,
                None => return Poll::Ready(None),
            },
        };
        if piece.len() > PIECE_BYTES {
            self.ready.push_front(piece.split_off(PIECE_BYTES));
        }
        self.length = self.length.saturating_sub(piece.len() as u64);
        if let Some(activity) = &self.activity {
            activity.advance();
        }
        if self.length == 0
            && let Some(place) = self.place.take()
        {
            piece = Bytes::from_owner(LastPiece { bytes: piece, _place: place });
        }
        Poll::Ready(Some(Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.length == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.length)
    }
}
