//! `stock transfer`

use super::{
    lines::{LineArguments, Typed},
    output::{Output, remark, say},
    send::{Patience, ask, id_or_new, print_answer},
    shelf::time_option,
};
use crate::{
    client::Servers,
    domain::{self, Action, Id, LocationCode},
    error::{Error, Result},
};

/// Move available units from one location to another, all or none
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  stockroom stock transfer --from main --to north mug=12 'desk lamp=3'"
)]
pub struct Transfer {
    #[command(flatten)]
    lines: LineArguments,
    /// Where they are
    #[arg(long, value_name = "LOCATION")]
    from: LocationCode,
    /// Where they go
    #[arg(long, value_name = "LOCATION")]
    to: LocationCode,
    /// It takes effect once for each id, so giving one makes it safe to run again
    #[arg(long, alias = "transfer-id", default_value = "new", value_parser = id_or_new)]
    id: Id,
    /// When the goods moved [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    #[command(flatten)]
    patience: Patience,
}

impl Transfer {
    pub async fn run(self, servers: &Servers, output: Output) -> Result<()> {
        let (Self { lines, from, to, id, at, patience }, mut typed) = (self, Typed::default());
        if from == to {
            return Err(Error::Usage("--from and --to are the same location".into()));
        }
        let happened_at = time_option(servers, "--at", at.as_deref()).await?;
        let lines = typed.read(servers, lines).await?;
        let transfer = domain::Transfer { id: id.clone(), from, to, lines, happened_at };
        let answered =
            ask(servers, typed.asking(Action::Transfer(Box::new(transfer))), patience, false).await;
        if matches!(answered, Err(Error::Unreachable(_))) {
            remark(format!("It is safe to run this again with --id {id}."));
        }
        let mut answered = answered?;
        typed.use_in(&mut answered);
        print_answer(output, &answered, |reply| {
            let units: u64 = reply.products.values().copied().map(u64::from).sum();
            let before = if answered.replay { " (done before; nothing moved now)" } else { "" };
            say(format!("Units moved from {from} to {to}: {units}{before}"))
        })
    }
}
