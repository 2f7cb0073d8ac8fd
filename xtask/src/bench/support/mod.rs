//! What the benchmark's subjects share.

pub(super) mod fleet;
pub(super) mod growth;
pub(super) mod load;
pub(crate) mod measure;
pub(super) mod newcomer;
pub(super) mod registry;
pub(super) mod server;
pub(super) mod table;

use anyhow::Result;

/// One line that says what the figures were measured on.
pub(super) fn machine() -> Result<String> {
    let cpus = std::fs::read_to_string("/proc/cpuinfo")?;
    let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let load = std::fs::read_to_string("/proc/loadavg")?;
    Ok(format!(
        "{} cores of {}, Linux {}, load average {} at the start.",
        std::thread::available_parallelism()?,
        model.map_or(std::env::consts::ARCH, |(_, model)| model),
        rustix::system::uname().release().to_string_lossy(),
        load.split(' ').next().unwrap_or_default(),
    ))
}
