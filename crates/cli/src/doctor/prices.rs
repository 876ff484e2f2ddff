//! What each price feed says now, so that a wrong address shows before a payment is refused or misjudged.

use lockgate_core::{
    Asset, Chain, Clock, Result,
    family::Reader,
    price::{Feed, Price, Source},
};
use lockgate_evm::Evm;
use lockgate_svm::Svm;

use super::Report;
use crate::config::Settings;

pub async fn check(report: &mut Report, settings: &Settings) {
    let Ok((names, sources)) = settings.listed_assets() else { return };
    let feeds = sources.0.into_iter().filter_map(|(asset, source)| match source {
        Source::Feed(feed) => Some((asset, feed)),
        Source::Fixed(_) => None,
    });
    let feeds = Vec::from_iter(feeds);
    for of_chain in feeds.chunk_by(|((one, _), _), ((other, _), _)| one == other) {
        let prices = match read(settings, of_chain).await {
            Ok(prices) => prices,
            Err(error) => {
                return report.fault(
                    "prices",
                    error.message,
                    "mend the chain's node, and run this again",
                );
            }
        };
        for Price { chain, asset, usd, unknown, .. } in prices {
            let listed = names
                .iter()
                .find(|one| (one.chain.into(), Asset::Token(one.address)) == (chain, asset));
            let name = listed.map_or_else(|| "the coin".to_owned(), |one| one.name.to_string());
            match usd {
                Some(usd) => report.ok("prices", format!("{name} on {chain} is worth ${usd}")),
                None => report.fault(
                    "prices",
                    format!("{name} on {chain} has no price, as {}", unknown.unwrap_or_default()),
                    "check the feed's address, and that it is still being updated; max_age_seconds should be a little above its heartbeat",
                ),
            }
        }
    }
}

/// The feeds are all of one chain.
async fn read(settings: &Settings, feeds: &[((Chain, Asset), Feed)]) -> Result<Vec<Price>> {
    let Some(((chain, _), _)) = feeds.first() else { return Ok(vec![]) };
    let family: Box<dyn Reader> = match *chain {
        Chain::Evm(id) => Box::new(
            Evm::connect(settings.evm.iter().filter(|one| one.id == id).cloned().collect()).await?,
        ),
        Chain::Svm(cluster) => Box::new(
            Svm::connect(
                settings.svm.iter().filter(|one| one.cluster == cluster).cloned().collect(),
            )
            .await?,
        ),
    };
    let quotes =
        family.quotes(*chain, None, &Vec::from_iter(feeds.iter().map(|(_, feed)| *feed))).await?;
    let now = quotes.chain_time.max(Clock::system().now());
    let each = feeds.iter().zip(quotes.of_feeds);
    Ok(each.map(|((asset, feed), quote)| Price::quoted(*asset, *feed, quote, now)).collect())
}
