//! The promises, as functions of what was observed. Each is tested on a state that breaks it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use rivet_testkit::TestFolder;

use super::site::{self, CONFIG, FILES, LOADED, Version};

/// The error says which promise is broken, and how.
pub(super) type Verdict<T = ()> = Result<T, String>;

/// The version of each managed file that a host has.
pub(super) type Versions = BTreeMap<&'static str, Version>;

/// Every file is wholly of some version, and none that was there `before` has gone.
pub(super) fn whole_files(root: &Path, before: &Versions) -> Verdict<Versions> {
    let mut versions = Versions::new();
    for (name, _) in FILES {
        match fs::read(root.join(name)) {
            Ok(bytes) => {
                let torn = || format!("torn file: {name} has {} bytes of no version", bytes.len());
                versions.insert(name, site::version_of(name, &bytes).ok_or_else(torn)?);
            }
            Err(error) if before.contains_key(name) => {
                return Err(format!("torn file: {name}: {error}"));
            }
            Err(_) => {}
        }
    }
    Ok(versions)
}

/// All that one run wrote is of one version, which is its catalog's if it lived to tell.
pub(super) fn one_release(before: &Versions, after: &Versions, told: Option<Version>) -> Verdict {
    let written = after.iter().filter(|(name, version)| before.get(*name) != Some(version));
    let versions: BTreeSet<_> = written.map(|(_, version)| *version).chain(told).collect();
    require(versions.len() <= 1, || {
        format!("mixed release: a run of {told:?} turned {before:?} into {after:?}")
    })
}

/// After a run that succeeds, every file is of its version.
pub(super) fn converged(files: &Versions, version: Version) -> Verdict {
    let all = FILES.iter().all(|(name, _)| files.get(name) == Some(&version));
    require(all, || format!("not converged: {files:?} is not all of version {version}"))
}

/// After a run that succeeds, the command has run since its file last changed.
pub(super) fn refreshed(root: &Path) -> Verdict {
    let version = |path| site::version_of(CONFIG, &fs::read(root.join(path)).ok()?);
    let (config, loaded) = (version(CONFIG), version(LOADED));
    require(config == loaded, || format!("lost refresh: {loaded:?} is loaded, not {config:?}"))
}

/// Each report that was `promised` is stored once. So many `doubtful` runs may have one too.
pub(super) fn reported(promised: &[String], doubtful: usize, mut stored: Vec<String>) -> Verdict {
    for report in promised {
        let place = stored.iter().position(|other| other == report);
        stored.swap_remove(place.ok_or_else(|| format!("lost report: {report}"))?);
    }
    require(stored.len() <= doubtful, || format!("doubled report: one of {stored:?}"))
}

/// No temporary file of Rivet's is under this folder.
pub(super) fn tidy(folder: &Path) -> Verdict {
    let mut entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    let left = entries.find(|it| it.file_name().as_encoded_bytes().starts_with(b".rivet-"));
    left.map_or(Ok(()), |left| Err(format!("leftover: {}", left.path().display())))
}

/// No file at or under `place` holds any of these texts.
pub(super) fn never_shown(place: &Path, texts: &[String]) -> Verdict {
    let folder = TestFolder::new();
    let mut grep = Command::new("grep");
    grep.env("LC_ALL", "C").args(["-raoF", "-m1", "-f"]);
    let found = grep.arg(folder.write("texts", texts.join("\n"))).arg(place).output().unwrap();
    // 1 is "no match", and 2 an error.
    require(found.status.code() == Some(1), || {
        format!("shown: {}", String::from_utf8_lossy(&[found.stdout, found.stderr].concat()))
    })
}

fn require(holds: bool, complaint: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(complaint()) }
}

mod tests {
    use super::*;

    fn host_of(version: Version) -> (TestFolder, Versions) {
        let root = TestFolder::new();
        FILES.iter().for_each(|(name, _)| drop(root.write(name, site::content(name, version))));
        let versions = whole_files(root.path(), &Versions::new()).unwrap();
        (root, versions)
    }

    #[track_caller]
    fn assert_breaks<T: std::fmt::Debug>(verdict: Verdict<T>, promise: &str) {
        let complaint = verdict.unwrap_err();
        assert!(complaint.starts_with(promise), "{complaint}");
    }

    #[test]
    fn a_short_spliced_empty_or_missing_file_is_torn() {
        let (root, before) = host_of(1);
        let [old, new] = [1, 2].map(|version| site::content("archive", version));
        for torn in [&new[..4096], &format!("{}{}", &new[..4096], &old[4096..]), ""] {
            root.write("archive", torn);
            assert_breaks(whole_files(root.path(), &before), "torn file");
        }
        fs::remove_file(root.join("archive")).unwrap();
        assert_breaks(whole_files(root.path(), &before), "torn file");
    }

    #[test]
    fn a_run_may_stop_half_way_but_not_write_two_versions() {
        let (_, before) = host_of(1);
        let mut after = before.clone();
        after.insert(CONFIG, 2);
        assert_eq!(one_release(&before, &after, None), Ok(()));
        assert_breaks(one_release(&before, &after, Some(3)), "mixed release");
        after.insert("archive", 3);
        assert_breaks(one_release(&before, &after, None), "mixed release");
    }

    #[test]
    fn an_old_or_absent_file_is_not_converged() {
        let (_, mut files) = host_of(2);
        assert_eq!(converged(&files, 2), Ok(()));
        assert_breaks(converged(&files, 3), "not converged");
        files.remove("tree/b");
        assert_breaks(converged(&files, 2), "not converged");
    }

    #[test]
    fn a_command_that_has_not_seen_the_file_is_a_lost_refresh() {
        let (root, _) = host_of(2);
        assert_breaks(refreshed(root.path()), "lost refresh");
        root.write(LOADED, site::content(CONFIG, 1));
        assert_breaks(refreshed(root.path()), "lost refresh");
        root.write(LOADED, site::content(CONFIG, 2));
        assert_eq!(refreshed(root.path()), Ok(()));
    }

    #[test]
    fn reports_are_counted_even_when_alike() {
        let list = |words: &str| words.split(' ').map(str::to_owned).collect::<Vec<_>>();
        assert_eq!(reported(&list("a a b"), 1, list("b a c a")), Ok(()));
        assert_breaks(reported(&list("a a b"), 1, list("a b c")), "lost report");
        assert_breaks(reported(&list("a b"), 0, list("a b b")), "doubled report");
    }

    #[test]
    fn a_secret_is_found_among_binary_bytes_and_a_leftover_in_a_subfolder() {
        let (folder, secrets) = (TestFolder::new(), ["other".into(), site::SECRET.into()]);
        folder.write("deep/log", "nothing");
        assert_eq!(never_shown(folder.path(), &secrets).and(tidy(folder.path())), Ok(()));
        assert_breaks(never_shown(&folder.join("absent"), &secrets), "shown");
        folder.write("deep/.rivet-1~", [b"\0\xff", site::SECRET.as_bytes()].concat());
        assert_breaks(never_shown(folder.path(), &secrets), "shown");
        assert_breaks(tidy(folder.path()), "leftover");
    }
}
