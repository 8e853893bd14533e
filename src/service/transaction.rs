//! One attempt at a batch: load, plan, write.

use std::sync::Arc;

use jiff::Timestamp;

use super::restore_guard::RESTORED;
use crate::{
    clock,
    domain::{Books, Command, Outcome, Rules, plan},
    store::{Aborted, Result, Store, StoreError, on_one_thread},
};

/// Gives one outcome for each command, once a majority has stored it. `books` has what is known
/// beforehand. With `reached`, a mark that the database has had, it decides nothing on a backup.
pub async fn transact(
    store: &Store,
    commands: Vec<Arc<Command>>,
    mut books: Books,
    rules: Rules,
    reached: Option<Timestamp>,
) -> Result<Vec<Outcome>, Aborted> {
    let store = store.clone();
    let attempt = async move {
        let commands: Vec<&Command> = commands.iter().map(|command| &**command).collect();
        let mut transaction = store.begin(commands.len()).await?;
        let initial_books = (commands.len() == 1).then(|| books.clone());
        match (transaction.load_for(&commands, &mut books, clock::now()).await, initial_books) {
            (Err(StoreError::TooLarge), Some(initial_books)) => {
                (transaction, books) = (store.begin_without_joins().await?, initial_books);
                transaction.load_for(&commands, &mut books, clock::now()).await?;
            }
            (result, _) => result?,
        }
        if transaction.mark().zip(reached).is_some_and(|(mark, at)| mark.shows_a_restore(at)) {
            return Err(StoreError::Unavailable(RESTORED.into()).into());
        }
        let now = clock::now();
        let outcomes = plan(&mut books, &commands, rules, now)?;
        transaction.commit(books, now).await?;
        Ok(outcomes)
    };
    on_one_thread(attempt).await?
}

/// Decides commands that come by no queue, for `catch-up`. Nobody is answered.
pub async fn carry_out(store: &Store, commands: &[Command], rules: Rules) -> Result<Vec<Outcome>> {
    let commands = commands.iter().cloned().map(Arc::new).collect();
    transact(store, commands, Books::default(), rules, None).await.map_err(|aborted| aborted.error)
}

/// What would be decided just now. Nothing is written.
pub async fn preview(store: &Store, commands: &[Command], rules: Rules) -> Result<Vec<Outcome>> {
    let commands: Vec<_> = commands.iter().collect();
    Ok(plan(&mut read_books(store, &commands).await?, &commands, rules, clock::now())?)
}

/// All that these commands would be decided on, from one snapshot.
pub async fn read_books(store: &Store, commands: &[&Command]) -> Result<Books> {
    store.set_clock().await?;
    let mut books = Books::default();
    store.begin_reading().await?.load_for(commands, &mut books, clock::now()).await?;
    Ok(books)
}
