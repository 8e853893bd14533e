//! The parameters and the arithmetic of `GET /products`.

use std::str::FromStr;

use serde::Serialize;
use utoipa::{IntoParams, ToSchema};

use super::problem::Problem;
use crate::store::PriceRange;

const DEFAULT_SIZE: u32 = 10;
const MAX_SIZE: u32 = 1_000;

#[derive(Clone, Copy, Debug)]
pub struct Browse {
    pub page: u32,
    pub size: u32,
    pub prices: PriceRange,
}

/// As they are described. `Browse::read` is as lenient as ASP.NET, and so reads them by hand.
#[derive(IntoParams)]
#[into_params(parameter_in = Query, rename_all = "camelCase")]
#[expect(dead_code)]
pub struct BrowseParameters {
    /// Zero or less means 1.
    page: Option<i32>,
    /// Page size. Zero or less means 10, and more than 1,000 means 1,000.
    results: Option<i32>,
    /// Lowest price, inclusive.
    price_from: Option<f64>,
    /// Highest price, inclusive.
    price_to: Option<f64>,
}

/// The members of a page that follow its items.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    is_empty: bool,
    is_not_empty: bool,
    current_page: u64,
    results_per_page: u32,
    total_pages: u64,
    total_results: u64,
}

impl Browse {
    /// Names match in any letter case, and a blank value is no value.
    pub fn read(parameters: &[(String, String)]) -> Result<Self, Problem> {
        fn get<T: FromStr>(
            parameters: &[(String, String)],
            name: &str,
            expected: &str,
        ) -> Result<Option<T>, Problem> {
            let given = parameters
                .iter()
                .find(|(key, value)| key.eq_ignore_ascii_case(name) && !value.trim().is_empty());
            let parsed = given.map(|(_, value)| value.trim().parse()).transpose();
            parsed.map_err(|_| Problem::bad_request(format!("'{name}' must be {expected}.")))
        }
        let positive = |name| {
            let number: Option<i32> = get(parameters, name, "a whole number of at most 32 bits")?;
            Ok::<_, Problem>(number.filter(|number| *number > 0).map(i32::unsigned_abs))
        };
        // The decimal parser recurses for each digit.
        if parameters.iter().any(|(_, value)| value.len() > 100) {
            return Err(Problem::bad_request("A parameter may have 100 characters at most."));
        }
        let price = |name| get(parameters, name, "a number such as 19.99");
        // DShop's gateway sends the widest range when its caller gave none.
        let from = price("priceFrom")?.filter(|from| *from > rust_decimal::Decimal::ZERO);
        let to = price("priceTo")?.filter(|to| *to < rust_decimal::Decimal::MAX);
        Ok(Self {
            page: positive("page")?.unwrap_or(1),
            size: positive("results")?.unwrap_or(DEFAULT_SIZE).min(MAX_SIZE),
            prices: PriceRange { from, to },
        })
    }

    pub fn skip(self) -> u64 {
        u64::from(self.page - 1) * u64::from(self.size)
    }

    pub fn totals(self, items: usize, total_results: u64) -> Totals {
        let total_pages = total_results.div_ceil(self.size.into());
        Totals {
            is_empty: items == 0,
            is_not_empty: items > 0,
            current_page: total_pages.min(self.page.into()),
            results_per_page: if total_results == 0 { 0 } else { self.size },
            total_pages,
            total_results,
        }
    }
}
