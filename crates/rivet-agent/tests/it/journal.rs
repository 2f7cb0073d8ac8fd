//! The journal, across crashes.

use std::fs;

use rivet_agent::state::State;
use rivet_resources::Journal;

fn state() -> (tempfile::TempDir, State) {
    let folder = tempfile::tempdir().unwrap();
    let state = State::open(&folder.path().join("state")).unwrap();
    (folder, state)
}

#[test]
fn s3_a_debt_is_on_disk_until_it_is_settled() {
    let (_folder, state) = state();
    let mut journal = state.journal().unwrap();
    journal.owe(&["service nginx", "exec a\nb"]).unwrap();
    journal.owe(&["service nginx", "service cron"]).unwrap();
    journal.settle("service nginx").unwrap();
    assert_eq!(state.journal().unwrap().owed(), ["exec a\nb", "service cron"]);

    journal.settle("exec a\nb").unwrap();
    journal.settle("service cron").unwrap();
    assert!(!state.dir().join("journal").exists());
}

#[test]
fn s3_an_entry_torn_at_any_byte_loses_no_earlier_debt() {
    let (_folder, state) = state();
    let path = state.dir().join("journal");
    let mut journal = state.journal().unwrap();
    journal.owe(&["first"]).unwrap();
    let first = fs::read(&path).unwrap().len();
    journal.owe(&["second"]).unwrap();
    let whole = fs::read(&path).unwrap();

    for length in first..whole.len() - 1 {
        fs::write(&path, &whole[..length]).unwrap();
        state.journal().unwrap().owe(&["third"]).unwrap();
        assert_eq!(state.journal().unwrap().owed(), ["first", "third"], "cut at {length}");
    }
}

#[test]
fn s3_a_debt_that_could_not_be_written_is_not_taken_for_recorded() {
    let (_folder, state) = state();
    let mut journal = state.journal().unwrap();
    let obstacle = state.dir().join("journal");
    fs::create_dir(&obstacle).unwrap();
    assert!(journal.owe(&["a"]).unwrap_err().to_string().contains("state/journal"));

    fs::remove_dir(&obstacle).unwrap();
    journal.owe(&["a"]).unwrap();
    assert_eq!(state.journal().unwrap().owed(), ["a"]);
}

#[test]
fn damage_that_no_crash_explains_is_reported() {
    let (_folder, state) = state();
    fs::write(state.dir().join("journal"), "{\"owe\":[\"a\"]}\n???\n{\"owe\":[\"b\"]}\n").unwrap();
    assert!(state.journal().unwrap_err().to_string().ends_with("line 2 is damaged"));
}
