//! Chooses the locations that units are taken from.

use super::{Location, Stock};

/// For each line in `wanted`, by its index: where its units come from, and how many from there.
///
/// The location that has the most of what is still wanted goes first, so one that has it all gives
/// it all. Of equals, the earlier in `locations` does. What none has is put down to the first.
pub fn allocate(locations: &[Location], wanted: &[(&Stock, u32)]) -> Vec<(usize, Location, u32)> {
    let mut left: Vec<_> = wanted.iter().map(|(_, units)| *units).collect();
    let free_at = |location: &Location| {
        let free = wanted
            .iter()
            .map(|(stock, _)| stock.free_at(location.code).clamp(0, u32::MAX.into()) as u32);
        (*location, free.collect::<Vec<_>>())
    };
    let mut candidates: Vec<_> =
        locations.iter().filter(|_| locations.len() > 1).map(free_at).collect();
    let mut taken = Vec::new();
    loop {
        let covers = |free: &[u32]| {
            free.iter().zip(&left).map(|(free, left)| u64::from(*free.min(left))).sum::<u64>()
        };
        let best = candidates
            .iter()
            .map(|(_, free)| covers(free))
            .enumerate()
            .rev()
            .max_by_key(|best| best.1);
        let Some((best, 1..)) = best else { break };
        let (location, free) = candidates.remove(best);
        for (line, (left, free)) in left.iter_mut().zip(free).enumerate() {
            let units = free.min(*left);
            *left -= units;
            taken.extend((units > 0).then_some((line, location, units)));
        }
    }
    let first = locations.first().copied().unwrap_or(Location::MAIN);
    taken.extend(
        left.into_iter()
            .enumerate()
            .filter(|(_, units)| *units > 0)
            .map(|(line, units)| (line, first, units)),
    );
    taken
}
