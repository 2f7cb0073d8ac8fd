//! Installs the programs that checks, full tests and benchmarks need.
//!
//! All but Debian's packages go into one cache folder, which `cargo clean` leaves alone:
//! `$RIVET_XTASK_CACHE`, else `/var/cache/rivet-xtask` for root and `~/.cache/rivet-xtask` for others.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};

use crate::process::{Run, is_root, on_path};
use crate::workspace::fixture;

/// Something to install. Meeting a need that is already met is quick and uses no network.
pub(crate) enum Need {
    /// Debian packages, installed on this machine. Their services are not started.
    Apt(&'static [&'static str]),
    /// A Debian package that is only unpacked, so that it enables no service. Its location is the
    /// folder that holds its programs.
    Unpacked(&'static str),
    /// A conda-forge package. Its location is the folder that holds its programs.
    Conda(&'static str),
    /// PyPI packages. Their location is the `bin` folder of the one virtual environment.
    Python(&'static [&'static str]),
    /// The Debian trees that throwaway hosts boot. Their location is the folder that holds them.
    Trees,
}

impl Need {
    /// Installs what is missing, and returns its location.
    pub(crate) fn meet(&self) -> Result<PathBuf> {
        match self {
            Self::Apt(packages) => apt(packages).map(|()| "/usr/bin".into()),
            Self::Unpacked(package) => unpacked(package),
            Self::Conda(package) => conda(package),
            Self::Python(packages) => python(packages),
            Self::Trees => trees(),
        }
    }
}

/// Those of the Debian `packages` that are not installed.
pub(crate) fn missing_packages<'a>(packages: &[&'a str]) -> Result<Vec<&'a str>> {
    let states = Command::new("dpkg-query")
        .args(["--show", "--showformat=${db:Status-Status} ${Package}\n"])
        .read()
        .with_context(|| format!("installing {} needs Debian", packages.join(", ")))?;
    let installed: Vec<_> = states.lines().filter_map(|l| l.strip_prefix("installed ")).collect();
    Ok(packages.iter().copied().filter(|package| !installed.contains(package)).collect())
}

fn apt(packages: &[&str]) -> Result<()> {
    let missing = missing_packages(packages)?;
    if missing.is_empty() {
        return Ok(());
    }
    ensure!(is_root(), "run this as root, or install these first: {}", missing.join(" "));
    refresh_apt()?;
    // Debian starts a package's services unless this program refuses.
    let policy = Path::new("/usr/sbin/policy-rc.d");
    let borrowed = !policy.exists();
    if borrowed {
        fs::copy(fixture("host/policy-rc.d"), policy)?;
    }
    let installed = Command::new("apt-get")
        .env("DEBIAN_FRONTEND", "noninteractive")
        .args(["-qq", "-o", "DPkg::Lock::Timeout=300", "install", "--no-install-recommends"])
        .args(missing)
        .run();
    if borrowed {
        fs::remove_file(policy)?;
    }
    installed
}

fn refresh_apt() -> Result<()> {
    static FRESH: AtomicBool = AtomicBool::new(false);
    if FRESH.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    Command::new("apt-get").args(["-qq", "update"]).run()
}

fn unpacked(package: &str) -> Result<PathBuf> {
    let folder = cached(&format!("debian/{package}"), package, |folder| {
        refresh_apt()?;
        let download = tempfile::tempdir()?;
        Command::new("apt-get")
            .current_dir(&download)
            .args(["-qq", "-o", "APT::Sandbox::User=root", "download", package])
            .run()?;
        let file = fs::read_dir(&download)?.next().context("apt-get downloaded nothing")??;
        Command::new("dpkg-deb").arg("--extract").arg(file.path()).arg(folder).run()
    })?;
    Ok(folder.join("usr/bin"))
}

fn conda(package: &str) -> Result<PathBuf> {
    let name = package.split(['=', '<', '>']).next().unwrap_or(package);
    let prefix = cached(&format!("conda/{name}"), package, |prefix| {
        ensure!(
            on_path("micromamba"),
            "{name} comes from conda-forge, and micromamba is not on PATH: install micromamba and run this again"
        );
        Command::new("micromamba")
            .args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge"])
            .arg("--prefix")
            .args([prefix.as_os_str(), package.as_ref()])
            .run()
    })?;
    Ok(prefix.join("bin"))
}

fn python(packages: &[&str]) -> Result<PathBuf> {
    // An environment works only with the interpreter that made it.
    let version = Command::new("python3").arg("--version").read()?;
    let environment =
        cached("python", &version, |folder| {
            Command::new("python3").args(["-m", "venv"]).arg(folder).run().context(
                "Python cannot make a virtual environment; on Debian, install python3-venv",
            )
        })?;
    let bin = environment.join("bin");
    Command::new(bin.join("pip")).args(["install", "--quiet"]).args(packages).run()?;
    Ok(bin)
}

fn trees() -> Result<PathBuf> {
    ensure!(is_root(), "throwaway hosts need root");
    let script = fixture("host/build-trees.sh");
    cached("trees", &fs::read_to_string(&script)?, |folder| {
        apt(&["debootstrap", "dpkg-dev"])?;
        refresh_apt()?;
        Command::new(&script).arg(folder).run()
    })
}

/// A folder of the cache, built anew unless `build` last finished there for the same `recipe`.
fn cached(name: &str, recipe: &str, build: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let cache = cache()?;
    let folder = cache.join(name);
    let stamp = cache.join(format!("{name}.recipe"));
    let parent = folder.parent().expect("the folder is inside the cache");
    fs::create_dir_all(parent).with_context(|| format!("cannot create {}", parent.display()))?;
    let lock = File::create(cache.join(format!("{name}.lock")))?;
    lock.lock()?;
    if folder.exists() {
        if fs::read_to_string(&stamp).is_ok_and(|built| built == recipe) {
            return Ok(folder);
        }
        fs::remove_dir_all(&folder)?;
    }
    fs::write(&stamp, "")?;
    build(&folder)?;
    fs::write(&stamp, recipe)?;
    Ok(folder)
}

fn cache() -> Result<PathBuf> {
    if let Some(folder) = std::env::var_os("RIVET_XTASK_CACHE") {
        return Ok(std::path::absolute(folder)?);
    }
    // Not under /root, since servers such as PostgreSQL run as another user.
    if is_root() {
        return Ok("/var/cache/rivet-xtask".into());
    }
    let home = std::env::home_dir().context("no home folder: set RIVET_XTASK_CACHE")?;
    Ok(home.join(".cache/rivet-xtask"))
}
