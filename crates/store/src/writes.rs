//! Writes that are gathered and sent together, so that a distant database costs them one round trip.
//!
//! PostgreSQL runs them as parts of one statement. None may depend on another's rows, or write one of them again.

use std::collections::BTreeMap;

use lockgate_core::Result;
use sqlx::{AnyConnection, Row};

use crate::{
    dialect,
    rows::{self, Cell, ROWS_A_STATEMENT},
    unavailable,
};

/// In its text, `?` stands for any number of rows. Without that, `$1` and so on are the cells of one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Statement {
    Any(&'static str),
    /// It must change a row for each that it is given. Otherwise someone else was first.
    Each(&'static str),
}

#[derive(Default)]
pub(crate) struct Writes(Vec<(Statement, Vec<Vec<Cell>>)>);

/// How many rows each statement changed.
pub(crate) type Changed = BTreeMap<Statement, u64>;

type Part<'a> = (Statement, &'a [Vec<Cell>]);

impl Statement {
    pub fn text(self) -> &'static str {
        let (Self::Any(text) | Self::Each(text)) = self;
        text
    }

    fn rows_at_once(self) -> usize {
        if self.text().contains('?') { ROWS_A_STATEMENT } else { 1 }
    }

    /// With its places numbered on from `bound`.
    fn sql(self, rows: &[Vec<Cell>], bound: usize) -> String {
        let mut pieces = self.text().split('$');
        let start = pieces.next().unwrap_or_default();
        let start = start.replace('?', &rows::places(rows.len(), rows[0].len(), bound));
        pieces.fold(start, |sql, piece| {
            let rest = piece.trim_start_matches(|digit: char| digit.is_ascii_digit());
            let place: usize = piece[..piece.len() - rest.len()].parse().unwrap_or_default();
            format!("{sql}${}{rest}", bound + place)
        })
    }
}

impl Writes {
    pub fn add(&mut self, statement: Statement, row: impl Into<Vec<Cell>>) {
        match self.0.iter_mut().find(|(known, _)| *known == statement) {
            Some((_, rows)) => rows.push(row.into()),
            None => self.0.push((statement, vec![row.into()])),
        }
    }

    /// Writers that may meet on several keys of a table take them in one order, and so never wait for each other.
    pub fn sort(&mut self, statement: Statement) {
        self.0
            .iter_mut()
            .filter(|(known, _)| *known == statement)
            .for_each(|(_, rows)| rows.sort());
    }

    /// `None` if someone else was first. What was written must then be rolled back.
    pub async fn send(self, connection: &mut AnyConnection) -> Result<Option<Changed>> {
        let mut changed = Changed::new();
        let mut chunks = Vec::from_iter(
            self.0
                .iter()
                .map(|(statement, rows)| (*statement, rows.chunks(statement.rows_at_once()))),
        );
        loop {
            let next =
                chunks.iter_mut().filter_map(|(statement, rows)| Some((*statement, rows.next()?)));
            let parts: Vec<Part> = next.collect();
            if parts.is_empty() {
                return Ok(Some(changed));
            }
            let at_once = if dialect::is_to_postgres(connection) { parts.len() } else { 1 };
            for parts in parts.chunks(at_once) {
                let counts = run(connection, parts).await.map_err(unavailable)?;
                for ((statement, rows), count) in parts.iter().zip(counts) {
                    if matches!(statement, Statement::Each(_)) && count != rows.len() as u64 {
                        return Ok(None);
                    }
                    *changed.entry(*statement).or_default() += count;
                }
            }
        }
    }
}

async fn run(connection: &mut AnyConnection, parts: &[Part<'_>]) -> sqlx::Result<Vec<u64>> {
    let cells = Vec::from_iter(parts.iter().flat_map(|(_, rows)| rows.iter().flatten()));
    if let [(statement, rows)] = parts {
        let done = rows::bound(statement.sql(rows, 0), cells).execute(connection).await?;
        return Ok(vec![done.rows_affected()]);
    }
    let (mut named, mut counted, mut bound) = (vec![], vec![], 0);
    for (index, (statement, rows)) in parts.iter().enumerate() {
        named.push(format!("part_{index} AS ({} RETURNING 1)", statement.sql(rows, bound)));
        counted.push(format!("(SELECT COUNT(*) FROM part_{index})"));
        bound += rows.iter().map(Vec::len).sum::<usize>();
    }
    let sql = format!("WITH {} SELECT {}", named.join(", "), counted.join(", "));
    let row = rows::bound(sql, cells).fetch_one(connection).await?;
    (0..parts.len()).map(|index| row.try_get(index).map(i64::cast_unsigned)).collect()
}
