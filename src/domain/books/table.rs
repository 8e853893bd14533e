//! Rows that have been looked for in the database. It tells one that does not exist from one that
//! was never asked for, and remembers which were changed, so that only those are written.

use std::{any::type_name, hash::Hash};

use crate::domain::Map;

/// A fault in Stockroom itself. Nothing of the batch is stored.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Bug(pub String);

#[derive(Clone, Debug)]
pub struct Table<K, V>(Map<K, Slot<V>>);

#[derive(Clone, Debug)]
struct Slot<V> {
    value: Option<V>,
    is_stored: bool,
    is_changed: bool,
}

/// A row that must be written.
#[derive(Clone, Copy, Debug)]
pub enum Row<'a, V> {
    New(&'a V),
    Changed(&'a V),
    Removed,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self(Map::default())
    }
}

impl<K: Clone + Eq + Hash, V> Table<K, V> {
    /// These are being looked for. Those that are not then loaded do not exist.
    pub fn expect<'a>(&mut self, keys: impl IntoIterator<Item = &'a K>)
    where
        K: 'a,
    {
        let absent =
            |key: &K| (key.clone(), Slot { value: None, is_stored: false, is_changed: false });
        self.0.extend(keys.into_iter().map(absent));
    }

    pub fn load(&mut self, key: K, value: V) {
        self.0.insert(key, Slot { value: Some(value), is_stored: true, is_changed: false });
    }

    pub fn was_looked_for(&self, key: &K) -> bool {
        self.0.contains_key(key)
    }

    pub fn get(&self, key: &K) -> Result<Option<&V>, Bug> {
        Ok(self.0.get(key).ok_or_else(Self::not_loaded)?.value.as_ref())
    }

    /// For where it makes no difference whether the row was looked for.
    pub fn peek(&self, key: &K) -> Option<&V> {
        self.0.get(key)?.value.as_ref()
    }

    /// The row counts as changed from here on.
    pub(in crate::domain) fn edit(&mut self, key: &K) -> Result<&mut Option<V>, Bug> {
        let slot = self.0.get_mut(key).ok_or_else(Self::not_loaded)?;
        slot.is_changed = true;
        Ok(&mut slot.value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.0.iter().filter_map(|(key, slot)| Some((key, slot.value.as_ref()?)))
    }

    pub fn changes(&self) -> impl Iterator<Item = (&K, Row<'_, V>)> {
        self.0.iter().filter(|(_, slot)| slot.is_changed).filter_map(|(key, slot)| {
            Some(match (&slot.value, slot.is_stored) {
                (Some(value), false) => (key, Row::New(value)),
                (Some(value), true) => (key, Row::Changed(value)),
                (None, true) => (key, Row::Removed),
                (None, false) => return None,
            })
        })
    }

    fn not_loaded() -> Bug {
        Bug(format!("a {} was needed that had not been loaded", type_name::<V>()))
    }
}
