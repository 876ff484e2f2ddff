//! The schema's migrations, embedded. sqlx's macro for this would compile its drivers a second time.

use sqlx::{
    AnyConnection, Connection, SqlSafeStr,
    migrate::{Migrate, Migration, MigrationType, Migrator},
};

/// In order of version, from 1. A released one never changes: stores record its checksum.
pub(crate) const SQLITE: &[(&str, &str)] = &[
    ("initial", include_str!("../migrations/sqlite/0001_initial.sql")),
    ("review page", include_str!("../migrations/sqlite/0002_review_page.sql")),
    ("speed", include_str!("../migrations/sqlite/0003_speed.sql")),
    ("operations", include_str!("../migrations/sqlite/0004_operations.sql")),
    ("webhooks", include_str!("../migrations/sqlite/0005_webhooks.sql")),
    ("safe defaults", include_str!("../migrations/sqlite/0006_safe_defaults.sql")),
    ("records", include_str!("../migrations/sqlite/0007_records.sql")),
    ("load", include_str!("../migrations/sqlite/0008_load.sql")),
    ("references", include_str!("../migrations/sqlite/0009_references.sql")),
    ("spending", include_str!("../migrations/sqlite/0010_spending.sql")),
    ("people", include_str!("../migrations/sqlite/0011_people.sql")),
];

pub(crate) const POSTGRES: &[(&str, &str)] = &[
    ("initial", include_str!("../migrations/postgres/0001_initial.sql")),
    ("webhooks", include_str!("../migrations/postgres/0002_webhooks.sql")),
    ("safe defaults", include_str!("../migrations/postgres/0003_safe_defaults.sql")),
    ("records", include_str!("../migrations/postgres/0004_records.sql")),
    ("load", include_str!("../migrations/postgres/0005_load.sql")),
    ("references", include_str!("../migrations/postgres/0006_references.sql")),
    ("spending", include_str!("../migrations/postgres/0007_spending.sql")),
    ("people", include_str!("../migrations/postgres/0008_people.sql")),
];

pub(crate) fn migrator(migrations: &[(&'static str, &'static str)]) -> Migrator {
    let numbered = (1..).zip(migrations).map(|(version, &(name, sql))| {
        Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
    });
    Migrator::with_migrations(numbered.collect())
}

/// Whether the database has some of these migrations and lacks others.
pub(crate) async fn is_behind(
    mut connection: AnyConnection,
    migrations: &[(&'static str, &'static str)],
) -> sqlx::Result<bool> {
    let table = migrator(migrations).table_name;
    connection.ensure_migrations_table(&table).await?;
    let applied = connection.list_applied_migrations(&table).await?.len();
    connection.close().await?;
    Ok((1..migrations.len()).contains(&applied))
}
