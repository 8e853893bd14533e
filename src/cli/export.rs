//! `product export`

use std::{
    fs::{File, Permissions},
    io::{self, BufWriter, IsTerminal, Write, stdout},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use futures_util::TryStreamExt;
use serde_json::json;

use super::output::{Length, Output, for_terminal, remark, say};
use crate::{
    client::Servers,
    domain::LocationCode,
    error::{Error, Result},
    sheets::CsvWriter,
    views::{ExportLayout, ProductView},
};

/// Write the catalogue as CSV, which `import` and `stock count` read back
#[derive(clap::Args)]
#[command(after_help = "Example:\n  stockroom product export catalogue.csv")]
pub struct Export {
    /// [default: standard output]
    file: Option<PathBuf>,
    /// Give the stock of this location alone, as for counting it
    #[arg(long)]
    location: Option<LocationCode>,
}

impl Export {
    pub async fn run(self, servers: &Servers, output: Output) -> Result<()> {
        let Some(file) = self.file else {
            if output.json {
                let products =
                    servers.store.products_by_name("", None).await?.map_ok(ProductView::from);
                return output.list(products, Length::ALL, &[], |_| Vec::new()).await;
            }
            return write_catalogue(servers, self.location, stdout()).await.map(drop);
        };
        if file.extension().is_some_and(|extension| {
            ["xlsx", "xls", "ods"].iter().any(|workbook| extension.eq_ignore_ascii_case(workbook))
        }) {
            return Err(Error::Usage(
                "the export is CSV, which spreadsheets open. Give a name that ends in .csv".into(),
            ));
        }
        let products = write_file(servers, self.location, &file).await?;
        output.show(&json!({ "exported": products }), |_| {
            say(format!("Products written to {}: {products}", file.display()))
        })
    }
}

/// Replaces the file only at the end, so that a failure leaves last week's export whole.
async fn write_file(servers: &Servers, location: Option<LocationCode>, file: &Path) -> Result<u64> {
    let cannot_write = |error: io::Error| {
        Error::Usage(format!(
            "cannot write {} ({}). Check that its folder exists, and may be written to",
            file.display(),
            error.kind().to_string().replace("entity ", "")
        ))
    };
    let existing = file.metadata().ok();
    // A pipe or a device must be written to, and not replaced.
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return write_catalogue(servers, location, File::create(file).map_err(cannot_write)?).await;
    }
    let file = file.canonicalize().unwrap_or_else(|_| file.into());
    let permissions = existing.map_or(Permissions::from_mode(0o666), |old| old.permissions());
    let folder = file.parent().unwrap_or(Path::new("."));
    let draft = tempfile::Builder::new().permissions(permissions).tempfile_in(folder);
    let draft = draft.map_err(cannot_write)?;
    let products = write_catalogue(servers, location, draft.as_file().try_clone()?).await?;
    draft.persist(&file).map_err(|failure| cannot_write(failure.error))?;
    Ok(products)
}

async fn write_catalogue(
    servers: &Servers,
    location: Option<LocationCode>,
    out: impl Write + IsTerminal,
) -> Result<u64> {
    let (layout, is_terminal) =
        (ExportLayout::load(&servers.store, location).await?, out.is_terminal());
    let mut writer = CsvWriter::new(BufWriter::new(out), layout.headings())?;
    let (mut products, mut written) = (servers.store.products_by_name("", None).await?, 0);
    while let Some(product) = products.try_next().await? {
        let Some(row) = layout.row(&product) else {
            remark(format!(
                "Product {} is left out: its stored quantity cannot be read.",
                product.id
            ));
            continue;
        };
        writer.write(row.into_iter().map(|field| for_terminal(field, is_terminal)))?;
        written += 1;
    }
    writer.finish()?;
    Ok(written)
}
