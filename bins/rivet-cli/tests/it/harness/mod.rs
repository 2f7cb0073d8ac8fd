//! What stories are made of. Everything stays in temporary folders and on loopback.
//!
//! A [`Host`] is a folder that stands for a machine, with a site beside it. A [`Fleet`] is a real
//! `rivet-server` with its PKI and release store. A [`FakeService`] answers as no sound service
//! would. A [`Proxy`] lets a test step in between any two messages of a connection.

mod fake;
mod fleet;
mod host;
mod process;
mod proxy;

pub(crate) use self::fake::{FakeService, catalog_answer, refusal};
pub(crate) use self::fleet::{Fleet, MTLS};
pub(crate) use self::host::Host;
pub(crate) use self::process::{Ran, Run, Running, hermetic, rivet, wait_for, wait_until};
pub(crate) use self::proxy::{Backends, Held, Proxy};
