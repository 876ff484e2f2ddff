//! Statements that take many rows at once.

use lockgate_core::Result;
use sqlx::{
    Any, AnyConnection, AssertSqlSafe,
    any::{AnyArguments, AnyRow},
    query::Query,
};

use crate::{bigint, number, unavailable};

/// Each count of rows makes another prepared statement, and a connection keeps a hundred.
pub(crate) const ROWS_A_STATEMENT: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cell {
    Text(String),
    MaybeText(Option<String>),
    Number(Option<u64>),
}

pub(crate) fn text(value: impl ToString) -> Cell {
    Cell::Text(value.to_string())
}

impl<T: Into<u64>> From<T> for Cell {
    fn from(number: T) -> Self {
        Self::Number(Some(number.into()))
    }
}

/// `($1,$2),($3,$4)`, numbered on from `bound`.
pub(crate) fn places(rows: usize, width: usize, bound: usize) -> String {
    let row =
        |row: usize| Vec::from_iter((1..=width).map(|at| format!("${}", bound + row * width + at)));
    Vec::from_iter((0..rows).map(|at| format!("({})", row(at).join(",")))).join(",")
}

pub(crate) fn bound<'a>(
    sql: String,
    cells: impl IntoIterator<Item = &'a Cell>,
) -> Query<'static, Any, AnyArguments> {
    cells.into_iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, cell| match cell {
        Cell::Text(text) => query.bind(text),
        Cell::MaybeText(text) => query.bind(text.clone()),
        Cell::Number(number) => query.bind(number.map(bigint)),
    })
}

/// In `sql`, `?` stands for the rows.
pub(crate) fn statement<const N: usize>(
    sql: &str,
    rows: &[[Cell; N]],
) -> Query<'static, Any, AnyArguments> {
    bound(sql.replace('?', &places(rows.len(), N, 0)), rows.as_flattened())
}

/// For each of `asked`, the rows that `sql` finds. It selects from `(VALUES ?)`, whose `column1` it must
/// return: that is the place in `asked`, and the other columns are the question.
pub(crate) async fn look_up<const N: usize>(
    connection: &mut AnyConnection,
    sql: &'static str,
    asked: Vec<[Cell; N]>,
) -> Result<Vec<Vec<AnyRow>>> {
    let mut found = vec![vec![]; asked.len()];
    for rows in asked.chunks(ROWS_A_STATEMENT) {
        for row in statement(sql, rows).fetch_all(&mut *connection).await.map_err(unavailable)? {
            found[number(&row, "column1")? as usize].push(row);
        }
    }
    Ok(found)
}
