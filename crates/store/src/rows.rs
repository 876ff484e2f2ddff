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

pub(crate) enum Cell {
    Text(String),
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

/// In `sql`, `?` stands for the rows.
pub(crate) fn statement<const N: usize>(
    sql: &'static str,
    rows: &[&[Cell; N]],
) -> Query<'static, Any, AnyArguments> {
    let places =
        |row: usize| (1..=N).map(|cell| format!("${}", row * N + cell)).collect::<Vec<_>>();
    let list: Vec<_> = (0..rows.len()).map(|row| format!("({})", places(row).join(","))).collect();
    let query = sqlx::query(AssertSqlSafe(sql.replace('?', &list.join(","))));
    rows.iter().copied().flatten().fold(query, |query, cell| match cell {
        Cell::Text(text) => query.bind(text),
        Cell::Number(number) => query.bind(number.map(bigint)),
    })
}

/// Whether every row went in.
pub(crate) async fn insert<const N: usize>(
    connection: &mut AnyConnection,
    sql: &'static str,
    rows: Vec<&[Cell; N]>,
) -> Result<bool> {
    for rows in rows.chunks(ROWS_A_STATEMENT) {
        let done = statement(sql, rows).execute(&mut *connection).await.map_err(unavailable)?;
        if done.rows_affected() != rows.len() as u64 {
            return Ok(false);
        }
    }
    Ok(true)
}

/// For each of `asked`, the rows that `sql` finds. It selects from `(VALUES ?)`, whose `column1` it must
/// return: that is the place in `asked`, and the other columns are the question.
pub(crate) async fn look_up<const N: usize>(
    connection: &mut AnyConnection,
    sql: &'static str,
    asked: Vec<[Cell; N]>,
) -> Result<Vec<Vec<AnyRow>>> {
    let mut found = vec![vec![]; asked.len()];
    for rows in asked.iter().collect::<Vec<_>>().chunks(ROWS_A_STATEMENT) {
        for row in statement(sql, rows).fetch_all(&mut *connection).await.map_err(unavailable)? {
            found[number(&row, "column1")? as usize].push(row);
        }
    }
    Ok(found)
}
