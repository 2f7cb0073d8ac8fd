//! libFuzzer on the target that `RIVET_FUZZ_TARGET` names. Without that, it lists the targets.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use rivet_fuzz::Campaign;

thread_local! {
    static CAMPAIGN: Campaign = Campaign::start();
}

fuzz_target!(init: CAMPAIGN.with(|_| ()), |input: &[u8]| -> Corpus {
    if CAMPAIGN.with(|campaign| campaign.run(input)) { Corpus::Keep } else { Corpus::Reject }
});
