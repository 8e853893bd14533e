//! What a person says about a file.

use encoding_rs::Encoding;
use jiff::Timestamp;
use strum::{Display, EnumIter, EnumString};

use crate::{
    clock,
    contract::MAX_REASON_CHARS,
    domain::{LocationCode, name_key},
    http::{
        console::form::Fields,
        parameters::{time, zone},
        problem::Problem,
    },
    sheets::{Choice, Choices, Column, parse_time},
};

#[derive(Clone, Copy, Default, PartialEq, Display, EnumIter, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Sort {
    #[default]
    Delivery,
    Count,
    Catalogue,
}

#[derive(Clone, PartialEq)]
pub struct Options {
    pub sort: Sort,
    /// A delivery's reference, or a count's note.
    pub reference: Option<String>,
    /// When it was counted or arrived. It is fixed when the file is checked, so that confirming books what was shown.
    pub at: Timestamp,
    /// The same for its field, in the typist's zone.
    pub at_as_shown: String,
    pub location: Option<LocationCode>,
    pub choices: Choices,
}

impl Sort {
    pub fn name(self) -> &'static str {
        match self {
            Self::Delivery => "Delivery",
            Self::Count => "Count",
            Self::Catalogue => "Catalogue",
        }
    }

    pub fn time_label(self) -> &'static str {
        if self == Self::Count { "Counted" } else { "Arrived" }
    }

    /// Those whose heading can be chosen.
    pub fn columns(self) -> &'static [Column] {
        use Column::*;
        match self {
            Self::Delivery => &[Name, Sku, Barcode, Id, Received, Location, Bin],
            Self::Count => &[Name, Sku, Barcode, Id, Count, Location, Bin],
            Self::Catalogue => &[
                Name,
                Sku,
                Barcode,
                Id,
                Description,
                Vendor,
                Price,
                Quantity,
                ReorderPoint,
                BackorderLimit,
                Location,
            ],
        }
    }

    /// Those for whose blanks a value can be given.
    pub fn defaults(self) -> &'static [Column] {
        match self {
            Self::Delivery | Self::Count => &[],
            Self::Catalogue => &[Column::Description, Column::Vendor, Column::Price],
        }
    }
}

impl Options {
    /// `before` is what the form showed. A time that was left as it was keeps its fraction of a second.
    pub fn read(sort: Sort, fields: &Fields, before: Option<&Self>) -> Result<Self, Problem> {
        fields.check_names(&[
            "seal",
            "key",
            "do",
            "sort",
            "zone",
            "reference",
            "at",
            "location",
            "column",
            "default",
            "encoding",
        ])?;
        let reference = fields.text("reference").filter(|text| !name_key(text).is_empty());
        let (typed, zone) = (fields.text("at"), zone(fields.text("zone"))?);
        let is_kept =
            |before: &&Self| sort == Sort::Catalogue || typed == Some(&before.at_as_shown);
        let at = match before.filter(is_kept) {
            Some(before) => Some(before.at),
            None => time(sort.time_label(), typed, &zone, parse_time)?,
        };
        match sort {
            Sort::Delivery if reference.is_none() => {
                return Err(Problem::bad_request("A delivery needs a reference."));
            }
            Sort::Count if at.is_none() => {
                return Err(Problem::bad_request("Say when it was counted."));
            }
            Sort::Delivery | Sort::Count | Sort::Catalogue => {}
        }
        let columns = fields.all("column").filter(|choice| !choice.is_empty()).map(str::parse);
        let defaults =
            sort.defaults().iter().zip(fields.all("default")).filter(|(_, text)| !text.is_empty());
        let mut defaults: Vec<_> =
            defaults.map(|(column, text)| Choice { column: *column, text: text.into() }).collect();
        let location: Option<LocationCode> = fields.parsed("location")?;
        if sort == Sort::Catalogue {
            defaults.extend(
                location.map(|code| Choice { column: Column::Location, text: code.to_string() }),
            );
        }
        let at = at.unwrap_or_else(clock::now);
        Ok(Self {
            sort,
            reference: reference.map(|text| text.chars().take(MAX_REASON_CHARS).collect()),
            at,
            at_as_shown: at.to_zoned_datetime(zone).strftime("%Y-%m-%d %H:%M:%S").to_string(),
            location,
            choices: Choices {
                columns: columns
                    .take(sort.columns().len())
                    .collect::<Result<_, _>>()
                    .map_err(Problem::bad_request)?,
                defaults,
                encoding: fields
                    .text("encoding")
                    .and_then(|name| Encoding::for_label_no_replacement(name.as_bytes())),
            },
        })
    }
}
