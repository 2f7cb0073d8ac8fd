//! Rivet's HTTP(S) client.
//!
//! Every wait and every buffered body is bounded. Redirects are never followed, bodies are never
//! decompressed, and plain HTTP is refused unless asked for. A URL's query can be a credential, so
//! no error or `Debug` output holds one.
//!
//! ```no_run
//! # async fn fetch() -> Result<(), Box<dyn std::error::Error>> {
//! let client = rivet_http::Client::builder().build()?;
//! let response = client.get("https://identity.example.com/jwks.json").send().await?;
//! let keys = response.success()?.bytes(1 << 20).await?;
//! # Ok(()) }
//! ```

mod client;
mod connector;
mod error;
mod request;
mod response;
mod tls;

pub use bytes::Bytes;
pub use client::{Client, ClientBuilder};
pub use error::{Error, ErrorKind, describe, redact_url};
pub use http::{HeaderMap, Method, StatusCode, header};
pub use request::Request;
pub use response::Response;
pub use tls::TlsConfigError;
