//! Runs every target on its seeds and a few mutants of them, so that none can rot.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rivet_fuzz::{Entry, NAMES, Target};

const MUTANTS: usize = 40;

#[test]
fn every_entry_accepts_a_seed_refuses_a_mutant_and_keeps_its_properties() {
    // An unoptimized compile maps a stack of its own for each input, unless it has this much.
    let thread = std::thread::Builder::new().stack_size(64 << 20);
    let failing = thread.spawn(|| {
        let fails = |name: &&str| {
            let outcomes = catch_unwind(|| {
                let target = Target::named(name).unwrap();
                let fails = |entry: &&Entry| {
                    catch_unwind(AssertUnwindSafe(|| exercise(name, entry))).is_err()
                };
                target.entries().iter().filter(fails).count()
            });
            !matches!(outcomes, Ok(0))
        };
        NAMES.into_iter().filter(fails).collect::<Vec<_>>()
    });
    assert_eq!(failing.unwrap().join().unwrap(), [""; 0]);
}

fn exercise(target: &str, entry: &Entry) {
    let name = format!("{target}, {}", entry.name);
    let run = |input: &[u8]| {
        catch_unwind(AssertUnwindSafe(|| entry.run(input)))
            .unwrap_or_else(|_| panic!("{name}: the input was \"{}\"", input.escape_ascii()))
    };
    assert!(entry.seeds.iter().filter(|seed| run(seed)).count() > 0, "{name}: no seed is accepted");

    let mut rng = fastrand::Rng::with_seed(1);
    let refused = (0..MUTANTS).filter(|_| {
        let mut input = rng.choice(&entry.seeds).unwrap().clone();
        for _ in 0..4 {
            let at = rng.usize(..=input.len());
            input.splice(at..input.len().min(at + rng.usize(..2)), [rng.u8(..128)]);
        }
        !run(&input)
    });
    assert!(refused.count() > 0, "{name}: no mutant is refused");
}
