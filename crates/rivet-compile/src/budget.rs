//! The bounds on what one compile may spend.

use std::{
    fmt,
    time::{Duration, Instant},
};

use foldhash::HashMap;

/// How much one compile may spend. The defaults are over ten times what a catalog of 10,000 resources needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// Units of work: about one for each expression evaluated and each element visited.
    pub steps: u64,
    /// The bytes of all values built, the catalog among them, whether or not they are still in use.
    pub memory: u64,
    /// How long a chain of references, modules and templates may be.
    pub depth: u32,
    /// The seconds after which no further request is made of a plugin. Only the time spent waiting for them counts.
    pub plugin_secs: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { steps: 20_000_000, memory: 256 << 20, depth: 1000, plugin_secs: 30 }
    }
}

/// How deep lists and maps may nest.
pub(crate) const MAX_NESTING: u16 = 128;

/// A limit that was reached. Nothing catches it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Limit {
    Steps(u64),
    Memory(u64),
    Depth(u32),
    PluginSecs(u32),
    Nesting,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Steps(steps) => write!(f, "the compile exceeds its limit of {steps} steps"),
            Self::Memory(bytes) => {
                write!(f, "the compile exceeds its memory limit of {} MiB", bytes >> 20)
            }
            Self::Depth(depth) => {
                write!(f, "references, modules and templates exceed the depth limit of {depth}")
            }
            Self::PluginSecs(secs) => {
                write!(f, "the compile exceeds its limit of {secs} s of waiting for plugins")
            }
            Self::Nesting => write!(f, "a value exceeds the nesting limit of {MAX_NESTING} levels"),
        }
    }
}

/// What is left of the [`Limits`]. Work is charged before it is done.
#[derive(Debug, Clone)]
pub(crate) struct Budget {
    limits: Limits,
    steps: u64,
    memory: u64,
    waited: Duration,
    /// The regular expressions whose compiling was last paid for, and the room that each takes.
    pub(crate) patterns: HashMap<std::sync::Arc<str>, usize>,
}

/// What a piece of work took. Whoever finds its result in a cache pays it too, so that no cache decides an outcome.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Cost {
    steps: u64,
    pub(crate) bytes: u64,
}

impl Budget {
    /// What one element of a list or map counts as.
    pub(crate) const ELEMENT_BYTES: u64 = 32;
    /// What a string takes besides its bytes: its reference counts, and the allocator's rounding.
    pub(crate) const TEXT_HEADER_BYTES: u64 = 32;
    /// What a list or map takes besides its elements: its summary, and the room that a growing one starts with.
    pub(crate) const COLLECTION_HEADER_BYTES: u64 = 128;

    pub(crate) fn new(limits: Limits) -> Self {
        let Limits { steps, memory, .. } = limits;
        Self { limits, steps, memory, waited: Duration::ZERO, patterns: HashMap::default() }
    }

    pub(crate) fn limits(&self) -> Limits {
        self.limits
    }

    /// Does `work`, and says what it took.
    pub(crate) fn measure<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Cost) {
        let (steps, memory) = (self.steps, self.memory);
        let result = work(self);
        (result, Cost { steps: steps - self.steps, bytes: memory - self.memory })
    }

    pub(crate) fn pay(&mut self, cost: Cost) -> Result<(), Limit> {
        self.steps(cost.steps)?;
        self.bytes(cost.bytes)
    }

    /// Charges `count` units of work, each some tens of nanoseconds.
    #[inline]
    pub(crate) fn steps(&mut self, count: u64) -> Result<(), Limit> {
        self.steps = self.steps.checked_sub(count).ok_or(Limit::Steps(self.limits.steps))?;
        Ok(())
    }

    /// Charges for `count` bytes that are about to be allocated.
    #[inline]
    pub(crate) fn bytes(&mut self, count: u64) -> Result<(), Limit> {
        self.memory = self.memory.checked_sub(count).ok_or(Limit::Memory(self.limits.memory))?;
        Ok(())
    }

    /// Requires room for `count` bytes that are freed again at once, such as the buffer that a string is copied from.
    #[inline]
    pub(crate) fn scratch(&self, count: u64) -> Result<(), Limit> {
        if count <= self.memory { Ok(()) } else { Err(Limit::Memory(self.limits.memory)) }
    }

    /// Waits for a plugin's `answer`, unless the time for plugins is spent. Steps cannot bound it, and a single answer
    /// has a limit of its own.
    pub(crate) fn wait<T>(&mut self, answer: impl FnOnce() -> T) -> Result<T, Limit> {
        if self.waited.as_secs() >= self.limits.plugin_secs.into() {
            return Err(Limit::PluginSecs(self.limits.plugin_secs));
        }
        let (asked, answer) = (Instant::now(), answer());
        self.waited += asked.elapsed();
        Ok(answer)
    }

    /// Charges for building `count` elements of a list or map.
    #[inline]
    pub(crate) fn elements(&mut self, count: u64) -> Result<(), Limit> {
        self.steps(count)?;
        self.bytes(count.saturating_mul(Self::ELEMENT_BYTES))
    }

    /// Charges for building a list or map of `count` elements, with its header.
    #[inline]
    pub(crate) fn collection(&mut self, count: u64) -> Result<(), Limit> {
        self.bytes(Self::COLLECTION_HEADER_BYTES)?;
        self.elements(count)
    }

    /// Charges for reading through `bytes` of values, as [`Value::weight`](crate::Value::weight) counts them.
    #[inline]
    pub(crate) fn scan(&mut self, bytes: u64) -> Result<(), Limit> {
        self.steps(bytes / Self::ELEMENT_BYTES)
    }
}
