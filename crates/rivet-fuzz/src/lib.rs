//! Fuzz targets for Rivet's parsers and decoders. `cargo xtask fuzz` runs them.
//!
//! A target panics when a property does not hold. Where a signature or digest guards a decoder, the
//! target signs its input first, so no input holds a key and a corpus outlives the process.

mod campaign;
mod der;
mod properties;
mod seeds;
mod service;
mod targets;

pub use campaign::Campaign;
pub use targets::NAMES;

/// The ways into one parser or decoder. The first byte of an input picks one.
pub struct Target(Vec<Entry>);

/// One way into a parser or decoder.
pub struct Entry {
    /// What its input is.
    pub name: &'static str,
    /// Inputs to start from, of which at least one is accepted.
    pub seeds: Vec<Vec<u8>>,
    run: Check,
}

type Check = Box<dyn Fn(&[u8]) -> bool>;

impl Target {
    /// The target with one of the [`NAMES`].
    pub fn named(name: &str) -> Option<Self> {
        targets::entries(name).map(Self)
    }

    /// Its entries, each at the position that is its first byte.
    pub fn entries(&self) -> &[Entry] {
        &self.0
    }

    /// Hands the rest of `input` to the entry that its first byte picks.
    pub fn run(&self, input: &[u8]) -> bool {
        let Some((&first, rest)) = input.split_first() else { return false };
        self.0[usize::from(first) % self.0.len()].run(rest)
    }
}

impl Entry {
    fn new(
        name: &'static str,
        seeds: impl IntoIterator<Item = impl Into<Vec<u8>>>,
        run: impl Fn(&[u8]) -> bool + 'static,
    ) -> Self {
        Self { name, seeds: seeds.into_iter().map(Into::into).collect(), run: Box::new(run) }
    }

    /// An entry for code that is only ever given UTF-8.
    fn text(
        name: &'static str,
        seeds: impl IntoIterator<Item = impl Into<Vec<u8>>>,
        run: impl Fn(&str) -> bool + 'static,
    ) -> Self {
        Self::new(name, seeds, move |input| str::from_utf8(input).is_ok_and(&run))
    }

    /// An entry whose input is a list of edits to `genuine`, which may hold this process's keys.
    fn tampered(
        name: &'static str,
        genuine: Vec<u8>,
        run: impl Fn(&[u8]) -> bool + 'static,
    ) -> Self {
        Self::new(name, [&[][..], &[0, 40, 0, 1]], move |edits| {
            let mut bytes = genuine.clone();
            for &[high, low, kind, byte] in edits.as_chunks().0.iter().take(8) {
                let at = usize::from(u16::from_be_bytes([high, low])) % bytes.len();
                match kind % 3 {
                    0 => bytes[at] ^= byte,
                    1 => bytes.insert(at, byte),
                    _ => drop(bytes.drain(at..(at + usize::from(byte)).min(bytes.len() - 1))),
                }
            }
            run(&bytes)
        })
    }

    /// Whether `input` is accepted. It panics if a property does not hold.
    pub fn run(&self, input: &[u8]) -> bool {
        (self.run)(input)
    }
}
