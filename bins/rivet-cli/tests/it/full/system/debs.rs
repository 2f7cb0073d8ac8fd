//! Small Debian packages, built in a throwaway host and offered to its apt.

use rivet_testkit::Throwaway;

/// The repository's folder in the host.
pub(super) const POOL: &str = "/srv/pool";

/// A package to build.
pub(super) struct Deb {
    stem: String,
    control: String,
    files: Vec<(String, String)>,
}

impl Deb {
    pub(super) fn new(name: &str, version: &str) -> Self {
        let control = format!(
            "Package: {name}\nVersion: {version}\nArchitecture: all\n\
             Maintainer: Tests <tests@example.com>\nDescription: a test package\n"
        );
        Self { stem: format!("{name}_{}", version.replace(':', "_")), control, files: Vec::new() }
    }

    /// Adds a line such as `Depends: other` to its control file.
    pub(super) fn field(mut self, line: &str) -> Self {
        self.control += &format!("{line}\n");
        self
    }

    /// Adds a file, by its path without the first slash.
    pub(super) fn file(mut self, path: &str, content: &str) -> Self {
        self.files.push((path.to_owned(), content.to_owned()));
        self
    }

    pub(super) fn conffile(self, path: &str, content: &str) -> Self {
        self.file(path, content).file("DEBIAN/conffiles", &format!("/{path}\n"))
    }

    /// Adds a maintainer script, such as `postinst`.
    pub(super) fn script(self, name: &str, body: &str) -> Self {
        self.file(&format!("DEBIAN/{name}"), &format!("#!/bin/sh\nset -e\n{body}\n"))
    }
}

/// A host whose only repository offers `debs`, and whose apt keeps a [`log`].
pub(super) fn host_offering(debs: impl IntoIterator<Item = Deb>) -> Throwaway {
    let host = Throwaway::boot_with_tools();
    // With `file:`, apt would see the repository's changes without a refresh.
    host.write("/etc/apt/sources.list", format!("deb [trusted=yes] copy:{POOL} ./\n"));
    host.write(
        "/etc/apt/apt.conf.d/log",
        "APT::Update::Pre-Invoke { \"echo refresh >> /tmp/apt.log\" };\n\
         DPkg::Pre-Invoke { \"echo transaction >> /tmp/apt.log\" };\n",
    );
    host.sh("rm /var/lib/apt/lists/*_Packages");
    offer(&host, debs);
    host
}

/// Adds packages to the repository.
pub(super) fn offer(host: &Throwaway, debs: impl IntoIterator<Item = Deb>) {
    for Deb { stem, control, files } in debs {
        host.write(&format!("/tmp/build/{stem}/DEBIAN/control"), control);
        for (path, content) in files {
            host.write(&format!("/tmp/build/{stem}/{path}"), content);
        }
        host.sh(&format!(
            "cd /tmp/build && chmod 755 {stem}/DEBIAN/* && mkdir -p {POOL}
             dpkg-deb -Znone --build {stem} {POOL}/{stem}.deb"
        ));
    }
    host.sh(&format!("mkdir -p {POOL} && cd {POOL} && apt-ftparchive packages . > Packages"));
}

/// Installs packages by hand, and leaves that out of the [`log`].
pub(super) fn install(host: &Throwaway, arguments: &str) {
    host.sh(&format!("apt-get -qq update && apt-get -qq install {arguments}"));
    log(host);
}

/// The refreshes and transactions since the last call, as words.
pub(super) fn log(host: &Throwaway) -> String {
    host.sh("touch /tmp/apt.log && xargs < /tmp/apt.log && rm /tmp/apt.log")
}

/// dpkg's letters for a package's selection and state, and its version; nothing if it has none.
pub(super) fn status(host: &Throwaway, name: &str) -> String {
    let query = format!("dpkg-query -W -f '${{db:Status-Abbrev}}${{Version}}' {name} || true");
    Some(host.sh(&query)).filter(|status| !status.starts_with("un")).unwrap_or_default()
}
