//! The registry's contract, on both databases.

mod database;
mod enrolment;
mod fleet;
mod opening;

use database::Database;

/// Runs each named `async fn(Database)` as a test on SQLite, and as a full test on PostgreSQL.
macro_rules! contract {
    ($($case:ident),* $(,)?) => {
        mod sqlite {
            $(#[tokio::test]
            async fn $case() {
                super::$case(crate::Database::sqlite()).await;
            })*
        }

        mod full {
            $(#[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn $case() {
                super::$case(crate::Database::postgres()).await;
            })*
        }
    };
}
use contract;
