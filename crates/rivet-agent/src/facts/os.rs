//! The distribution, from os-release(5), its kernel and its init system.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::Root;

/// Each family, and the values of `ID` or `ID_LIKE` that belong to it.
const FAMILIES: [(&str, &[&str]); 5] = [
    ("debian", &["debian", "ubuntu"]),
    ("redhat", &["rhel", "fedora", "centos"]),
    ("suse", &["suse", "opensuse", "sles"]),
    ("arch", &["arch"]),
    ("alpine", &["alpine"]),
];

pub(super) fn release(root: &Root<'_>) -> Value {
    // os-release(5): the file in /etc is used alone if it exists.
    let path = if root.exists("etc/os-release") { "etc/os-release" } else { "usr/lib/os-release" };
    let fields: HashMap<_, _> = root.lines(path).filter_map(|line| assignment(&line)).collect();
    let field = |key: &str| fields.get(key).map(String::as_str);

    let id = field("ID");
    let mut relatives = id.into_iter().chain(field("ID_LIKE").unwrap_or("").split_whitespace());
    let family = relatives.find_map(|relative| {
        FAMILIES.iter().find(|(_, members)| members.contains(&relative)).map(|(name, _)| *name)
    });
    // Rolling releases put words such as `TEMPLATE_VERSION_ID` here, which are no version.
    let version = field("VERSION_ID").filter(|text| text.starts_with(|c: char| c.is_ascii_digit()));
    json!({
        "codename": field("VERSION_CODENAME"),
        "family": family.or(id),
        "id": id,
        "major": version.and_then(|text| text.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u64>().ok()),
        "name": field("NAME"),
        "version": version,
    })
}

pub(super) fn kernel() -> Value {
    let uname = rustix::system::uname();
    json!({ "name": uname.sysname().to_string_lossy(), "release": uname.release().to_string_lossy() })
}

pub(super) fn init(root: &Root<'_>) -> Option<&'static str> {
    // The first is the test that sd_booted(3) makes.
    [("run/systemd/system", "systemd"), ("run/openrc", "openrc"), ("run/runit", "runit")]
        .into_iter()
        .find_map(|(path, name)| root.exists(path).then_some(name))
}

/// One `KEY=value` line in the shell's quoting. An empty value is no value.
fn assignment(line: &str) -> Option<(String, String)> {
    let (key, quoted) = line.trim().split_once('=')?;
    let between = |quote| quoted.strip_prefix(quote)?.strip_suffix(quote);
    let value = match between('\'') {
        Some(literal) => literal.to_owned(),
        None => {
            let mut characters = between('"').unwrap_or(quoted).chars();
            std::iter::from_fn(|| match characters.next()? {
                '\\' => characters.next(),
                other => Some(other),
            })
            .collect()
        }
    };
    (!value.is_empty()).then(|| (key.to_owned(), value))
}
