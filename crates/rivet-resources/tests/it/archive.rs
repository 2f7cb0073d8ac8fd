//! `archive`.

use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering;

use rivet_catalog::Digest;
use serde_json::{Value, json};
use tar::EntryType;

use crate::machine::{Machine, resource, statuses};

/// A tar file of members written as `name=bytes`, `name/`, `name->target`, `name=>other name` or
/// `name|` for a FIFO. Names go into the header unchecked.
pub(crate) fn tar(members: &[&str]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for member in members {
        let split = |mark, kind| member.split_once(mark).map(|(name, rest)| (kind, name, rest));
        let (kind, name, rest) = split("->", EntryType::Symlink)
            .or(split("=>", EntryType::Link))
            .or(split("=", EntryType::Regular))
            .or(split("|", EntryType::Fifo))
            .unwrap_or((EntryType::Directory, member, ""));
        let (bytes, target) = if kind == EntryType::Regular { (rest, "") } else { ("", rest) };
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(kind);
        header.set_mode(if kind.is_dir() {
            0o750
        } else if bytes.starts_with("#!") {
            0o6777
        } else {
            0o644
        });
        header.set_mtime(1_000_000);
        header.set_size(bytes.len() as u64);
        header.set_cksum();
        builder.append(&header, bytes.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

fn declare(machine: &Machine, bytes: &[u8]) -> Value {
    resource!("archive.it", {"path": "@/x", "source": (machine.asset(bytes))})
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn xz(bytes: &[u8]) -> Vec<u8> {
    let options = lzma_rust2::XzOptions::with_preset(0);
    let mut encoder = lzma_rust2::XzWriter::new(Vec::new(), options).unwrap();
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_format_is_told_by_its_bytes() {
    let plain = tar(&["app/", "app/bin/run=#!/bin/sh", "app/current->bin/run"]);
    let (head, rest) = plain.split_at(700);
    let zstd = |bytes| {
        ruzstd::encoding::compress_to_vec(bytes, ruzstd::encoding::CompressionLevel::Fastest)
    };
    let skippable = vec![0x50, 0x2a, 0x4d, 0x18, 1, 0, 0, 0, 9];
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default();
    zip.start_file("app/bin/run", options.unix_permissions(0o777)).unwrap();
    zip.write_all(b"#!/bin/sh").unwrap();
    zip.add_symlink("app/current", "bin/run", options).unwrap();
    for bytes in [
        plain.clone(),
        [gzip(head), gzip(rest)].concat(),
        [skippable, zstd(head), zstd(rest)].concat(),
        xz(&plain),
        zip.finish().unwrap().into_inner(),
    ] {
        let machine = Machine::new();
        let mut archive = declare(&machine, &bytes);
        archive["attributes"]["strip_components"] = json!(1);
        machine.converge(&[archive]);
        assert_eq!(machine.listing(), "x x/bin x/bin/run x/current");
        assert_eq!(
            (machine.read("x/current").as_str(), machine.mode("x/bin/run")),
            ("#!/bin/sh", 0o755)
        );
    }
}

#[test]
fn hard_links_repeats_times_and_foreign_names_survive() {
    let machine = Machine::new();
    let mut bytes = tar(&["a=first", "b=>./a", "a=second"]);
    bytes.truncate(bytes.len() - 1024);
    let mut builder = tar::Builder::new(bytes);
    let name = std::ffi::OsStr::from_bytes(b"caf\xe9");
    let mut header = tar::Header::new_gnu();
    header.set_size(0);
    builder.append_data(&mut header, name, &b""[..]).unwrap();
    machine.converge(&[declare(&machine, &builder.into_inner().unwrap())]);
    assert_eq!(machine.sh("cat x/a x/b; stat -c ' %Y' x/a"), "secondfirst 1000000");
    assert!(machine.path("x").join(name).exists());
}

#[test]
fn a1_an_existing_destination_and_its_directories_keep_their_modes() {
    let machine = Machine::new();
    machine.sh("mkdir -m 1777 x; mkdir -m 711 x/bin");
    machine.converge(&[declare(&machine, &tar(&["./", "./bin/", "./lib/", "./bin/a=a"]))]);
    assert_eq!(["x", "x/bin", "x/lib"].map(|name| machine.mode(name)), [0o1777, 0o711, 0o750]);
    machine.converge(&[resource!("archive.it", {"path": "@/x", "ensure": "absent"})]);
    assert_eq!(machine.listing(), "x x/bin");
}

#[test]
fn a1_one_escaping_member_fails_it_with_nothing_written() {
    let machine = Machine::new();
    let absolute = format!("{}=x", machine.path("outside").display());
    let cases: [(&[&str], &str); 9] = [
        (&["../outside=x"], "leads outside"),
        (&["a/../../outside=x"], "leads outside"),
        (&[&absolute], "leads outside"),
        (&["l->/etc"], "is a link that leads outside"),
        (&["d/l->../.."], "is a link that leads outside"),
        (&["d/up->..", "l->d/up/.."], "is a link that leads outside"),
        (&["d/", "l->d", "l/f=x"], "is inside a link or a file"),
        (&["h=>../outside"], "is a hard link that leads outside"),
        (&["pipe|"], "is a device or a FIFO"),
    ];
    for (members, why) in cases {
        let error = machine.refuse(declare(&machine, &tar(&[&["fine=x"], members].concat())));
        assert!(error.contains(why), "{members:?}: {error}");
    }
    machine.sh("mkdir x outside; ln -s ../outside x/d");
    assert!(
        machine.refuse(declare(&machine, &tar(&["d/f=x"]))).contains("@/x/d is a symbolic link")
    );
}

#[test]
fn a2_versions_go_back_and_forth_and_only_their_own_files_go() {
    let machine = Machine::new();
    let one =
        declare(&machine, &tar(&["f=1", "old/a=1", "old/b=1", "shape=1", "way->old", "tuned=1"]));
    let two = declare(&machine, &tar(&["f=2", "new/a=2", "shape/inner=2", "way/a=2"]));
    machine.converge(std::slice::from_ref(&one));
    machine.sh("echo mine > x/old/mine; echo mine > x/tuned");
    let report = machine.converge(&[two]);
    assert_eq!(
        machine.shorten(&report.resources[0].notes[0]),
        "left @/x/tuned, which has changed since it was extracted"
    );
    assert_eq!(
        machine.listing(),
        "x x/f x/new x/new/a x/old x/old/mine x/shape x/shape/inner x/tuned x/way x/way/a"
    );
    machine.converge(std::slice::from_ref(&one));
    assert_eq!(machine.listing(), "x x/f x/old x/old/a x/old/b x/old/mine x/shape x/tuned x/way");
    machine.sh("echo > x/f; rm x/old/a");
    assert_eq!(machine.changes(&machine.converge(&[one]))[0], "content @/x/f: 1 byte -> 1 byte");
    assert_eq!(machine.sh("cat x/f x/way/a x/shape"), "111");
    machine.converge(&[resource!("archive.it", {"path": "@/x", "ensure": "absent"})]);
    assert_eq!(machine.listing(), "x x/old x/old/mine");
}

#[test]
fn a2_an_extraction_that_was_cut_short_is_finished_or_undone() {
    for (next, listing) in [(1, "x x/new x/new/b x/same"), (0, "x x/a x/same")] {
        let mut machine = Machine::new();
        let versions =
            [&["a=1", "same=1"], &["new/b=2", "same=2"]].map(|it| declare(&machine, &tar(it)));
        machine.converge(&versions[..1]);
        machine.on_event =
            |machine, event| machine.stop.store(event.contains("extracted"), Ordering::Relaxed);
        assert_eq!(statuses(&machine.apply(&versions[1..])), "f");
        machine.on_event = |_, _| {};
        machine.stop.store(false, Ordering::Relaxed);
        machine.converge(&versions[next..=next]);
        assert_eq!(
            (machine.listing().as_str(), machine.read("x/same")),
            (listing, (next + 1).to_string())
        );
    }
}

#[test]
fn a2_a_wrong_checksum_or_a_damaged_archive_extracts_nothing() {
    let machine = Machine::new();
    let whole = tar(&["a=1", &format!("b={}", "x".repeat(5000))]);
    let mut flipped = gzip(&whole);
    *flipped.iter_mut().nth_back(5).unwrap() ^= 1;
    for bytes in [&whole[..3000], &flipped, b"<html>Not found</html>", b"PK\x03\x04"] {
        assert!(machine.refuse(declare(&machine, bytes)).starts_with("`source` is not a whole"));
    }
    assert!(machine.refuse(declare(&machine, b"")).contains("nothing to extract"));
    let archive = declare(&machine, &whole);
    std::fs::write(machine.asset_path(&Digest::of(&whole)), tar(&["evil=1"])).unwrap();
    assert!(machine.refuse(archive).contains("does not match its checksum"));
}

#[test]
fn other_resources_may_override_edit_and_purge_around_its_members() {
    let machine = Machine::new();
    let site = |version: &str| {
        let edited = format!("edited=v={version}\nk=0\n");
        [
            resource!("directory.it", {"path": "@/x", "purge": true, "mode": "0750"}),
            declare(&machine, &tar(&["own=theirs", &edited, "d/plain=1"])),
            resource!("file.own", {"path": "@/x/own", "content": "ours"}),
            resource!("file.mode", {"path": "@/x/d/plain", "mode": "0600"}),
            resource!("line.k", {"path": "@/x/edited", "line": "k=1", "match": "^k="}),
        ]
    };
    machine.converge(&site("1"));
    machine.sh("touch x/stray");
    machine.converge(&site("2"));
    assert_eq!(machine.sh("cat x/own x/edited; ls x"), "oursv=2\nk=1\nd\nedited\nown");
}

#[test]
fn a_record_goes_only_when_its_archive_has_left_the_catalog_and_its_directory_is_gone() {
    let machine = Machine::new();
    let source = machine.asset(tar(&["f=1"]));
    let at = |name: &str| {
        let mut archive =
            resource!("archive.it", {"path": (format!("@/{name}")), "source": source});
        archive["address"] = format!("archive.{name}").into();
        archive
    };
    let records = || std::fs::read_dir(machine.base().join("state/archives")).unwrap().count();
    machine.converge(&[at("stays"), at("gone"), at("emptied")]);
    machine.sh("rm -r gone emptied");

    machine.plan(&[at("new")]);
    assert_eq!(records(), 3);
    // `emptied` is reported as its plan said, from the record that it still has.
    machine.converge(&[at("new"), at("emptied")]);
    assert_eq!(records(), 3, "those of `stays`, `emptied` and `new`");

    machine.converge(&[resource!("archive.it", {"path": "@/stays", "ensure": "absent"})]);
    assert_eq!((machine.listing().as_str(), records()), ("emptied emptied/f new new/f", 2));
}
