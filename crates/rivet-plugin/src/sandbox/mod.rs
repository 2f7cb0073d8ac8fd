//! What keeps a plugin pure. Landlock decides which files it can open, seccomp which system calls
//! it can make, and a resource limit how much memory it gets. Without all three it does not run.

mod calls;

use std::io;
use std::path::PathBuf;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, RulesetStatus, path_beneath_rules,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use seccompiler::BpfProgram;

use crate::Limits;

/// Interpreters and their libraries. The rest of `/etc` and `/usr/local/etc` holds keys, and
/// `/proc` holds the service's environment.
const SYSTEM: &[&str] = &[
    "/bin",
    "/lib",
    "/lib64",
    "/usr/bin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/share",
    "/usr/local/bin",
    "/usr/local/lib",
    "/usr/local/lib64",
    "/usr/local/share",
    "/etc/ld.so.cache",
    "/etc/ssl/openssl.cnf",
    "/dev/urandom",
];

/// Debian keeps a part of these languages' libraries in `/etc`, as in `/etc/python3.11`.
const LIBRARIES_IN_ETC: [&str; 2] = ["python", "perl"];

/// Built before a fork, so that entering it takes only system calls.
pub(crate) struct Sandbox {
    files: Option<RulesetCreated>,
    calls: [BpfProgram; 2],
    memory: u64,
}

impl Sandbox {
    /// The error says what the kernel lacks.
    pub(crate) fn new(limits: &Limits) -> Result<Self, String> {
        let files = files(&limits.read).map_err(|error| {
            format!("it needs Landlock, of Linux 5.13 or later, among the active LSMs: {error}")
        })?;
        let calls = calls::filters().map_err(|error| format!("it needs seccomp: {error}"))?;
        let ceiling = getrlimit(Resource::Data).maximum.unwrap_or(u64::MAX);
        let memory = ceiling.min(u64::from(limits.memory_mib.get()) << 20);
        Ok(Self { files: Some(files), calls, memory })
    }

    /// Confines the calling process for good.
    pub(crate) fn enter(&mut self) -> io::Result<()> {
        let exactly = |limit| Rlimit { current: Some(limit), maximum: Some(limit) };
        // Not the address space, of which Go, Java and JavaScript reserve far more than they use.
        setrlimit(Resource::Data, exactly(self.memory))?;
        let stack = getrlimit(Resource::Stack).current.unwrap_or(u64::MAX);
        setrlimit(Resource::Stack, exactly(stack.min(8 << 20)))?;
        setrlimit(Resource::Core, exactly(0))?;
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        setrlimit(Resource::Nofile, exactly(descriptors.min(1024)))?;

        let unenforced = || io::Error::from_raw_os_error(libc::EOPNOTSUPP);
        let status = self.files.take().and_then(|files| files.restrict_self().ok());
        if status.is_none_or(|status| status.ruleset == RulesetStatus::NotEnforced) {
            return Err(unenforced());
        }
        self.calls.iter().try_for_each(|it| seccompiler::apply_filter(it).map_err(|_| unenforced()))
    }
}

/// The first version of Landlock is enough: seccomp refuses what later ones add.
fn files(approved: &[PathBuf]) -> Result<RulesetCreated, RulesetError> {
    let in_etc = std::fs::read_dir("/etc").into_iter().flatten().flatten().filter(|entry| {
        LIBRARIES_IN_ETC.iter().any(|it| entry.file_name().to_string_lossy().starts_with(it))
    });
    let readable = (SYSTEM.iter().map(PathBuf::from))
        .chain(in_etc.map(|entry| entry.path()))
        .chain(approved.iter().cloned());
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(ABI::V1))?
        .create()?
        .set_compatibility(CompatLevel::BestEffort)
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(ABI::V1)))?
        .add_rules(path_beneath_rules(["/dev/null"], AccessFs::ReadFile | AccessFs::WriteFile))
}

#[cfg(test)]
mod tests {
    use seccompiler::{SeccompAction, SeccompFilter};

    use crate::{Entry, Limits};

    #[test]
    fn a_plugin_does_not_run_on_a_kernel_without_landlock() {
        let inspect = || Entry::inspect("/bin/true".into(), Limits::default()).unwrap_err().message;
        assert!(inspect().contains("ended without an answer (exit status: 0)"));

        // On this thread alone, the call fails as it does on such a kernel.
        let without = std::thread::spawn(move || {
            let call = [(libc::SYS_landlock_create_ruleset, Vec::new())].into();
            let absent = SeccompAction::Errno(libc::ENOSYS.cast_unsigned());
            let architecture = std::env::consts::ARCH.try_into().unwrap();
            let filter = SeccompFilter::new(call, SeccompAction::Allow, absent, architecture);
            let program: seccompiler::BpfProgram = filter.unwrap().try_into().unwrap();
            seccompiler::apply_filter(&program).unwrap();
            inspect()
        });
        let refusal = "the plugin `/bin/true` is not run, since this kernel cannot confine it";
        assert_eq!(without.join().unwrap(), refusal);
    }
}
