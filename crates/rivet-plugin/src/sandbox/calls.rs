//! The system calls of a confined plugin: those that compute, read and wait. Any other, such as
//! one that connects, forks, signals or changes a file's attributes, fails with `EPERM`.

use std::collections::BTreeMap;

#[allow(clippy::wildcard_imports, reason = "this is a list of the C library's constants")]
use libc::*;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

#[rustfmt::skip]
const ALLOWED: &[c_long] = &[
    // Descriptors that it has.
    SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_write, SYS_writev, SYS_lseek, SYS_close,
    SYS_close_range, SYS_dup, SYS_dup3, SYS_pipe2, SYS_socketpair, SYS_recvfrom, SYS_getsockname,
    // Looking at files.
    SYS_fstat, SYS_newfstatat, SYS_statx, SYS_fstatfs, SYS_statfs, SYS_faccessat, SYS_faccessat2,
    SYS_readlinkat, SYS_getdents64, SYS_getcwd, SYS_chdir, SYS_fchdir, SYS_umask,
    // Memory.
    SYS_brk, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_mincore, SYS_membarrier,
    // Waiting.
    SYS_futex, SYS_ppoll, SYS_pselect6, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait,
    SYS_eventfd2, SYS_nanosleep, SYS_clock_nanosleep, SYS_sched_yield, SYS_restart_syscall,
    // Its own threads and signals. The second filter answers `clone3`.
    SYS_execve, SYS_exit, SYS_exit_group, SYS_clone3, SYS_set_tid_address, SYS_set_robust_list,
    SYS_rseq, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack,
    // Facts that runtimes ask for as they start.
    SYS_getpid, SYS_getppid, SYS_gettid, SYS_getpgid, SYS_getuid, SYS_geteuid, SYS_getgid,
    SYS_getegid, SYS_getresuid, SYS_getresgid, SYS_getgroups, SYS_capget, SYS_getrusage, SYS_times,
    SYS_uname, SYS_sysinfo, SYS_sched_getaffinity, SYS_getcpu, SYS_getrandom, SYS_clock_gettime,
    SYS_clock_getres, SYS_gettimeofday,
];

/// The older forms of those, which newer architectures lack.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const OLDER: &[c_long] = &[
    SYS_arch_prctl, SYS_access, SYS_stat, SYS_lstat, SYS_readlink, SYS_getdents, SYS_dup2, SYS_pipe,
    SYS_poll, SYS_select, SYS_epoll_create, SYS_epoll_wait, SYS_getpgrp, SYS_getrlimit, SYS_time,
    SYS_pause,
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER: &[c_long] = &[];

/// The filters, in the order in which they are installed.
pub(super) fn filters() -> Result<[BpfProgram; 2], BackendError> {
    let architecture = std::env::consts::ARCH.try_into()?;
    let refuse = |errno: c_int| SeccompAction::Errno(errno.cast_unsigned());
    // A filter cannot see the flags of `clone3`. On `ENOSYS`, libraries fall back to `clone`.
    let clone3 = [(SYS_clone3, Vec::new())].into();
    let fallback = SeccompFilter::new(clone3, SeccompAction::Allow, refuse(ENOSYS), architecture)?;
    let allowed = SeccompFilter::new(rules()?, refuse(EPERM), SeccompAction::Allow, architecture)?;
    Ok([fallback.try_into()?, allowed.try_into()?])
}

/// For each call, its rules, of which one must match. With none, it is always allowed.
fn rules() -> Result<BTreeMap<c_long, Vec<SeccompRule>>, BackendError> {
    let rule = |argument, width, test, value| {
        SeccompRule::new(vec![SeccompCondition::new(argument, width, test, value)?])
    };
    let bits = |argument, mask: c_int, value: c_int| {
        let test = SeccompCmpOp::MaskedEq(mask.cast_unsigned().into());
        rule(argument, SeccompCmpArgLen::Dword, test, value.cast_unsigned().into())
    };
    let null = |argument| rule(argument, SeccompCmpArgLen::Qword, SeccompCmpOp::Eq, 0);
    let one_of = |argument, values: &[c_int]| -> Result<Vec<_>, _> {
        values.iter().map(|value| bits(argument, !0, *value)).collect()
    };
    // Landlock refuses to open for writing, but its first versions let a reader truncate.
    let open = |flags| -> Result<_, BackendError> {
        Ok(vec![
            bits(flags, O_TRUNC, 0)?,
            bits(flags, O_ACCMODE, O_WRONLY)?,
            bits(flags, O_ACCMODE, O_RDWR)?,
        ])
    };

    let mut rules: BTreeMap<_, _> = ALLOWED.iter().chain(OLDER).map(|it| (*it, vec![])).collect();
    #[cfg(target_arch = "x86_64")]
    rules.insert(SYS_open, open(1)?);
    rules.extend([
        (SYS_openat, open(2)?),
        // Threads, and no processes: the memory limit is for each process.
        (SYS_clone, vec![bits(0, CLONE_THREAD, CLONE_THREAD)?]),
        // The limit counts neither shared anonymous memory nor a stack.
        (
            SYS_mmap,
            vec![
                bits(3, MAP_ANONYMOUS | MAP_GROWSDOWN, 0)?,
                bits(3, MAP_SHARED | MAP_GROWSDOWN, 0)?,
            ],
        ),
        (SYS_prlimit64, vec![null(2)?]),
        // To the other end of a pair, as event loops wake themselves.
        (SYS_sendto, vec![null(4)?]),
        (SYS_prctl, one_of(0, &[PR_SET_NAME, PR_GET_NAME])?),
        (SYS_fcntl, one_of(1, &[F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL])?),
        (SYS_ioctl, one_of(1, &[TCGETS, FIONBIO, FIONREAD, FIOCLEX].map(|it| it as c_int))?),
    ]);
    Ok(rules)
}
