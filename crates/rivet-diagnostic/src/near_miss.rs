//! The name that was probably meant.

/// Comparing is quadratic in length, and nobody mistypes a name longer than this.
const LONGEST_NAME: usize = 100;
/// A search gives up after comparing this many pairs of characters, which takes some milliseconds.
const MOST_PAIRS: usize = 2_000_000;

/// The candidate nearest to `name`, if it is near enough to be a slip: another case, or one edit
/// in every three characters, as rustc allows. The first of equals wins.
pub fn closest<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    if name.len() > LONGEST_NAME {
        return None;
    }
    let folded = name.to_lowercase();
    let length = name.chars().count();
    // Any one letter is a single edit away from any other.
    let allowed = if length < 2 { 0 } else { (length / 3).max(1) };
    candidates
        .into_iter()
        .filter(|candidate| candidate.as_ref() != name)
        .filter(|candidate| candidate.as_ref().len().abs_diff(name.len()) <= allowed)
        .take(MOST_PAIRS / (name.len() + 4).pow(2))
        .map(|candidate| {
            (strsim::osa_distance(&folded, &candidate.as_ref().to_lowercase()), candidate)
        })
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}
