//! What the host runs in, by the names that systemd-detect-virt(1) uses.

use super::Root;

/// How the firmware's vendor or product begins, and what that means.
const FIRMWARE: [(&str, &str); 12] = [
    ("KVM", "kvm"),
    ("OpenStack", "kvm"),
    ("Amazon EC2", "amazon"),
    ("Google Compute Engine", "google"),
    ("QEMU", "qemu"),
    ("VMware", "vmware"),
    ("VirtualBox", "oracle"),
    ("innotek GmbH", "oracle"),
    ("Xen", "xen"),
    ("Parallels", "parallels"),
    ("BHYVE", "bhyve"),
    ("Virtual Machine", "microsoft"),
];

/// The innermost container or hypervisor; `none` on bare metal, where that can be told.
pub(super) fn detect(root: &Root<'_>) -> Option<String> {
    container(root).or_else(|| hypervisor(root).map(str::to_owned))
}

fn container(root: &Root<'_>) -> Option<String> {
    let marked = [("run/.containerenv", "podman"), (".dockerenv", "docker")]
        .into_iter()
        .find_map(|(path, name)| root.exists(path).then(|| name.to_owned()));
    marked.or_else(|| root.value("run/systemd/container")).or_else(|| {
        let release = root.value("proc/sys/kernel/osrelease")?;
        release.to_ascii_lowercase().contains("microsoft").then(|| "wsl".to_owned())
    })
}

fn hypervisor(root: &Root<'_>) -> Option<&'static str> {
    for file in ["sys/class/dmi/id/product_name", "sys/class/dmi/id/sys_vendor"] {
        let Some(text) = root.value(file) else { continue };
        // EC2's bare-metal instances have the same vendor as its virtual ones.
        if text.contains(".metal") {
            return Some("none");
        }
        if let Some((_, name)) = FIRMWARE.iter().find(|(start, _)| text.starts_with(start)) {
            return Some(name);
        }
    }
    if root.value("sys/hypervisor/type").as_deref() == Some("xen") {
        return Some("xen");
    }
    // Only x86 has this line, and only there does a missing flag mean bare metal.
    let flags = root.field("proc/cpuinfo", &["flags"])?;
    Some(if flags.split(' ').any(|flag| flag == "hypervisor") { "vm-other" } else { "none" })
}
