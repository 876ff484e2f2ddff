//! A client that hears "no" about a Build makes another. So no commit of it that began earlier may be recorded later.

use std::time::Instant;

use lockgate_core::{Code, Result, limits};
use sqlx::AnyConnection;

use crate::{
    Millis, Store, bigint, number,
    rows::{self, text},
    schedule, unavailable,
};

/// The Build has expired by then, even by a clock that is slow.
const KEPT: Millis = 2 * limits::BUILD_SECONDS * 1000;

const OF_BUILDS: &str = "SELECT column1, refused_at FROM (VALUES ?) AS asked
    CROSS JOIN refused_builds WHERE digest = column2";

impl Store {
    /// Call it before asking whether the Build was committed after all.
    pub async fn record_refusal(&self, digest: &str, now: Millis) -> Result<()> {
        let asked = Instant::now();
        let mut transaction = self.begin().await?;
        let now = schedule::counted_from_now(now, asked);
        let sweep = sqlx::query("DELETE FROM refused_builds WHERE refused_at < $1");
        let sweep = sweep.bind(bigint(now.saturating_sub(KEPT)));
        let upsert = sqlx::query(
            "INSERT INTO refused_builds (digest, refused_at) VALUES ($1, $2)
             ON CONFLICT (digest) DO UPDATE SET refused_at = $2 WHERE refused_builds.refused_at < $2",
        );
        for statement in [sweep, upsert.bind(digest).bind(bigint(now))] {
            statement.execute(&mut *transaction).await.map_err(unavailable)?;
        }
        transaction.commit().await.map_err(unavailable)
    }
}

/// Each commit is given as its Build's digest and the time at which it began.
pub(crate) async fn require_none_since(
    connection: &mut AnyConnection,
    commits: &[(&str, Millis)],
) -> Result<()> {
    let asked =
        (0..).zip(commits).map(|(place, (digest, _)): (u64, _)| [place.into(), text(digest)]);
    let found = rows::look_up(connection, OF_BUILDS, asked.collect()).await?;
    for (rows, (_, began)) in found.iter().zip(commits) {
        if let Some(row) = rows.first()
            && number(row, "refused_at")? > *began
        {
            let cause = "another request to commit it was refused meanwhile; retry for a verdict";
            return Err(Code::RateLimited.at("build", cause));
        }
    }
    Ok(())
}
