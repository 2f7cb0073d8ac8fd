//! Processors and memory: the host's totals, and apart from them a container's limits.

use serde_json::{Value, json};

use super::Root;

// Limits are read at the root of the cgroup mount. In a container that is the container's own
// group; on a host it has no limit, whatever limits the unit that happens to run Rivet.
const CGROUP: &str = "sys/fs/cgroup";

pub(super) fn cpu(root: &Root<'_>) -> Value {
    let count = root.value("sys/devices/system/cpu/online").and_then(|list| count_cpus(&list));
    let pinned = cgroup(root, "cpuset.cpus.effective")
        .or_else(|| cgroup(root, "cpuset/cpuset.effective_cpus"))
        .and_then(|list| count_cpus(&list));
    let limit = [quota(root), pinned.map(f64::from)]
        .into_iter()
        .flatten()
        .reduce(f64::min)
        .filter(|&limit| count.is_none_or(|count| limit < f64::from(count)));
    json!({
        "count": count,
        "limit": limit,
        // On ARM only the last lines of the file name a model, if any do.
        "model": root.field("proc/cpuinfo", &["model name", "cpu model", "cpu", "Model"]),
    })
}

pub(super) fn memory(root: &Root<'_>) -> Value {
    let total = root
        .field("proc/meminfo", &["MemTotal"])
        .and_then(|text| text.strip_suffix(" kB")?.parse::<u64>().ok()?.checked_mul(1024));
    // No limit is `max` in version 2, and a number near 2^63 in version 1.
    let limit = cgroup(root, "memory.max")
        .or_else(|| cgroup(root, "memory/memory.limit_in_bytes"))
        .and_then(|text| text.parse::<u64>().ok())
        .filter(|&limit| limit <= total.unwrap_or(1 << 62));
    json!({ "limit_bytes": limit, "total_bytes": total })
}

/// The processors' worth of time that the group may use.
fn quota(root: &Root<'_>) -> Option<f64> {
    let text = cgroup(root, "cpu.max").or_else(|| {
        let quota = cgroup(root, "cpu/cpu.cfs_quota_us")?;
        Some(format!("{quota} {}", cgroup(root, "cpu/cpu.cfs_period_us")?))
    })?;
    let (quota, period) = text.split_once(' ')?;
    let share = quota.parse::<f64>().ok()? / period.parse::<f64>().ok()?;
    (share.is_finite() && share > 0.0).then_some(share)
}

fn cgroup(root: &Root<'_>, file: &str) -> Option<String> {
    root.value(&format!("{CGROUP}/{file}"))
}

/// Counts a list such as `0-3,8`.
fn count_cpus(list: &str) -> Option<u32> {
    list.split(',').try_fold(0_u32, |count, range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let span = last.parse::<u32>().ok()?.checked_sub(first.parse().ok()?)?;
        count.checked_add(span)?.checked_add(1)
    })
}
