//! Queries whose conditions depend on the request, and their pages.

use std::collections::BTreeSet;

use lockgate_core::{Code, Error, Result, limits};
use sqlx::{AnyExecutor, AssertSqlSafe, any::AnyRow};

use crate::unavailable;

#[derive(Debug, Clone)]
pub struct PageRequest {
    pub(crate) cursor: Option<String>,
    pub(crate) limit: usize,
}

#[derive(Debug, Clone)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next_cursor: Option<String>,
}

impl PageRequest {
    pub fn new(cursor: Option<String>, limit: Option<u64>) -> Result<Self> {
        let limit = limit.map_or(Ok(limits::DEFAULT_PAGE_ITEMS), usize::try_from).ok();
        match limit.filter(|limit| (1..=limits::PAGE_ITEMS).contains(limit)) {
            Some(limit) => Ok(Self { cursor, limit }),
            None => Err(Error::invalid("limit", format!("must be 1 to {}", limits::PAGE_ITEMS))),
        }
    }

    /// `items` holds more than the limit when another page follows.
    pub fn page<T>(&self, mut items: Vec<T>, cursor: impl Fn(&T) -> String) -> Page<T> {
        let has_more = items.len() > self.limit;
        items.truncate(self.limit);
        Page { next_cursor: items.last().filter(|_| has_more).map(cursor), items }
    }
}

pub(crate) fn bad_cursor() -> Error {
    Code::InvalidCursor.at("cursor", "must be the nextCursor of an earlier page")
}

/// The rows of one account. Only `'static` text reaches the SQL; values are always bound.
pub(crate) struct Select {
    table: &'static str,
    pub conditions: String,
    pub values: Vec<String>,
}

impl Select {
    pub fn new(table: &'static str, account: &str) -> Self {
        Self { table, conditions: "account = $1".to_owned(), values: vec![account.to_owned()] }
    }

    pub fn bind(&mut self, value: impl ToString) -> String {
        self.values.push(value.to_string());
        format!("${}", self.values.len())
    }

    /// Adds `condition`, in which `?` stands for the value, if there is a value.
    pub fn and(mut self, condition: &'static str, value: Option<impl ToString>) -> Self {
        if let Some(value) = value {
            let condition = condition.replace('?', &self.bind(value));
            self.conditions += &format!(" AND {condition}");
        }
        self
    }

    /// Applies a token's confinement, if it has one.
    pub fn within(self, column: &'static str, set: Option<&BTreeSet<impl ToString>>) -> Self {
        self.and_list([column, " IN (", ")"], set)
    }

    /// Adds a condition with the set's values, if there is a set, as a list before its last part.
    pub fn and_list(
        mut self,
        [subject, open, close]: [&'static str; 3],
        set: Option<&BTreeSet<impl ToString>>,
    ) -> Self {
        if let Some(set) = set {
            // NULL matches nothing, and keeps an empty list valid SQL.
            let places: String =
                set.iter().map(|value| self.bind(value.to_string()) + ", ").collect();
            self.conditions += &format!(" AND {subject}{open}{places}NULL{close}");
        }
        self
    }

    /// Keeps the `count` newest rows. They are chosen from an index, so no other row's document is read.
    pub fn newest(mut self, count: usize) -> Self {
        let Self { table, conditions, .. } = &self;
        self.conditions = format!(
            "sequence IN (SELECT sequence FROM {table} WHERE {conditions} ORDER BY sequence DESC LIMIT {count})"
        );
        self
    }

    pub async fn fetch<T>(
        self,
        source: impl AnyExecutor<'_>,
        order: &'static str,
        limit: usize,
        read: fn(&AnyRow) -> Result<T>,
    ) -> Result<Vec<T>> {
        let Self { table, conditions, values } = self;
        let sql =
            format!("SELECT * FROM {table} WHERE {conditions} ORDER BY {order} LIMIT {limit}");
        let query = values
            .into_iter()
            .fold(sqlx::query(AssertSqlSafe(sql)), |query, value| query.bind(value));
        query.fetch_all(source).await.map_err(unavailable)?.iter().map(read).collect()
    }
}
