//! Gives new products ids that follow from their names, so that a second run repeats the commands
//! of an interrupted one that are still queued.

use uuid::Uuid;

use super::product_change::Imported;
use crate::{
    domain::{Fingerprint, ProductId, name_key},
    error::Result,
    sheets::Problem,
    store::Store,
};

fn id_from(seed: impl AsRef<[u8]>) -> Uuid {
    Uuid::new_v8(Fingerprint::of([seed]).short())
}

/// For those whose id is nil. It moves on from ids that a deleted or renamed product has used up.
/// Such an id from the file is a problem.
pub async fn choose(store: &Store, changes: &mut [Imported]) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    for chunk in changes.chunks_mut(10_000) {
        let new = chunk.iter_mut().filter(|change| change.created);
        let mut unsure: Vec<_> = new.map(|change| (!change.id.is_nil(), change)).collect();
        for (_, change) in unsure.iter_mut().filter(|(is_given, _)| !is_given) {
            change.id = id_from(name_key(&change.name));
        }
        while !unsure.is_empty() {
            let ids: Vec<_> = unsure.iter().map(|(_, change)| ProductId(change.id)).collect();
            let deleted = store.deleted_among(&ids).await?;
            let existing = store.product_map(&ids).await?;
            unsure.retain_mut(|(is_given, change)| {
                let product = ProductId(change.id);
                let used_up = deleted.contains_key(&product)
                    || existing.get(&product).is_some_and(|other| {
                        name_key(&other.details.name) != name_key(&change.name)
                    });
                if used_up && *is_given {
                    let cause = "this product has been deleted; clear the id to create it anew";
                    problems.push(Problem::new(change.row, "id", cause));
                } else if used_up {
                    change.id = id_from(change.id);
                }
                used_up && !*is_given
            });
        }
    }
    Ok(problems)
}
