//! A small site in numbered versions, each of whose files says which version it is from.

use rivet_testkit::TestFolder;

pub(super) type Version = u64;

/// The value of the site's one secret.
pub(super) const SECRET: &str = "correct-horse-battery-staple";
/// Is in every file.
pub(super) const MARK: &str = " of version ";
/// The file that refreshes the command.
pub(super) const CONFIG: &str = "config";
/// The copy of it that the command makes, as a service would load it.
pub(super) const LOADED: &str = "run/loaded";

/// The files that the site manages, and how many lines each has. All but two are assets.
pub(super) const FILES: [(&str, usize); 5] =
    [(CONFIG, 40), ("password", 1), ("archive", 5000), ("tree/a", 300), ("tree/b", 1)];

/// Only its being sensitive keeps the secret out of diffs, and out of a failure of the command that
/// prints it. That takes a lock, since one that outlives a killed agent may run beside the next.
/// Its guard gives faults time to land between the file's change and the refresh.
const MAIN: &str = r#"
file "config" {
  path    = "${facts.root}/config"
  mode    = "0644"
  content = file("config")
}
file "password" {
  path    = "${facts.root}/password"
  mode    = "0644"
  content = "${file("password")}${secret("password")}"
}
file "archive" {
  path   = "${facts.root}/archive"
  source = asset("archive")
}
directory "tree" {
  path   = "${facts.root}/tree"
  source = asset("tree")
}
exec "load" {
  command      = ["flock", "run", "sh", "-c", "cat password && cp config run/new && mv run/new run/loaded"]
  cwd          = facts.root
  only_if      = ["sleep", "0.03"]
  refresh_only = true
  subscribes   = [file.config]
  depends_on   = [file.password]
}
"#;

/// A folder to publish.
pub(super) fn write(version: Version) -> TestFolder {
    let site = TestFolder::new();
    site.write("main.hcl", format!("{MAIN}output \"version\" {{ value = {version} }}\n"));
    for (name, _) in FILES {
        site.write(name, source(name, version));
    }
    site
}

/// What a host's file holds under that version.
pub(super) fn content(name: &str, version: Version) -> String {
    source(name, version) + if name == "password" { SECRET } else { "" }
}

/// The version whose file this is, to the byte.
pub(super) fn version_of(name: &str, bytes: &[u8]) -> Option<Version> {
    let (_, rest) = str::from_utf8(bytes).ok()?.split_once(MARK)?;
    let version = rest.lines().next()?.parse().ok()?;
    (content(name, version).as_bytes() == bytes).then_some(version)
}

fn source(name: &str, version: Version) -> String {
    let (_, lines) = FILES.iter().find(|(known, _)| *known == name).unwrap();
    format!("{name}{MARK}{version}\n").repeat(*lines)
}
