//! One page of a list, on the admin listener.

use std::{num::NonZeroU32, pin::pin};

use futures_util::{Stream, TryStreamExt};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

const DEFAULT_SIZE: u32 = 50;
const MAX_SIZE: u32 = 1_000;

#[derive(Clone, Copy, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The first is 1.
    #[param(value_type = Option<i32>, minimum = 1)]
    page: Option<NonZeroU32>,
    /// How many to a page: 50 by default, and 1,000 at most.
    #[param(value_type = Option<i32>, minimum = 1)]
    results: Option<NonZeroU32>,
}

#[derive(Serialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub page: u32,
    /// Whether the next page has any.
    pub more: bool,
}

impl Paging {
    /// With this size, unless another was asked for.
    pub fn of(self, size: u32) -> Self {
        Self { results: self.results.or(NonZeroU32::new(size)), ..self }
    }

    fn number(self) -> u32 {
        self.page.map_or(1, Into::into)
    }

    fn size(self) -> u32 {
        self.results.map_or(DEFAULT_SIZE, Into::into).min(MAX_SIZE)
    }

    pub fn skip(self) -> u64 {
        u64::from(self.number() - 1) * u64::from(self.size())
    }

    /// One more than is shown, which tells whether there are more.
    pub fn to_read(self) -> u32 {
        self.size() + 1
    }

    /// For items from which the earlier pages have been left out.
    pub fn page<T>(self, items: impl IntoIterator<Item = T>) -> Page<T> {
        let mut items = items.into_iter();
        Page {
            items: items.by_ref().take(self.size() as usize).collect(),
            page: self.number(),
            more: items.next().is_some(),
        }
    }

    pub fn cut<T>(self, all: impl IntoIterator<Item = T>) -> Page<T> {
        self.page(all.into_iter().skip(self.skip() as usize))
    }

    /// Reads only as far as the page goes.
    pub async fn read<T, E>(self, all: impl Stream<Item = Result<T, E>>) -> Result<Page<T>, E> {
        let (mut all, mut items, mut seen) = (pin!(all), Vec::new(), 0);
        while items.len() < self.to_read() as usize
            && let Some(item) = all.try_next().await?
        {
            seen += 1;
            items.extend((seen > self.skip()).then_some(item));
        }
        Ok(self.page(items))
    }
}
