//! Creating, upgrading and reaching a database.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rivet_identity::store::{NodeStore, Standing};
use rivet_registry::{Registry, StateConfig};
use rivet_testkit::TestFolder;

use crate::database::{Database, at};

crate::contract!(a_newer_schema_is_refused, replicas_may_start_together);

async fn a_newer_schema_is_refused(database: Database) {
    drop(database.replica());
    database.execute("UPDATE rivet_registry SET version = 99");
    let registry = database.registry();
    let error = registry.connect().unwrap_err().to_string();
    assert!(error.contains("at version 99") && error.contains("upgrade rivet-server"), "{error}");
    assert_eq!(registry.standing("web", None), Standing::Unknown);
    assert!(registry.revoke("web", at(1)).await.is_err());
}

async fn replicas_may_start_together(database: Database) {
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert!(database.replica().is_current()));
        }
    });
}

#[test]
fn a_file_is_made_only_on_connecting_and_is_private() {
    let folder = TestFolder::new();
    let path = folder.join("new/registry.db");
    let registry = Registry::new(&StateConfig::new(format!("sqlite:{}", path.display()))).unwrap();
    assert!(!folder.join("new").exists());
    registry.connect().unwrap();
    for file in [path.clone(), path.with_extension("db-wal")] {
        assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn a_file_that_is_no_database_is_named_and_left_alone() {
    let folder = TestFolder::new();
    let text = "some notes\n".repeat(100);
    folder.write("registry.db", &text);
    let database = Database::Sqlite(folder);
    let error = database.registry().connect().unwrap_err().to_string();
    assert!(error.contains("registry.db: file is not a database"), "{error}");
    let Database::Sqlite(folder) = database else { unreachable!() };
    assert_eq!(folder.read("registry.db"), text);
}

mod postgres {
    mod full {
        use rivet_testkit::{Postgres, TestCa};

        use super::super::*;
        use crate::enrolment::enrolment;

        #[test]
        #[ignore = "needs PostgreSQL"]
        fn tls_is_verified_and_the_password_comes_from_a_file() {
            let (ca, folder) = (TestCa::new("Database CA"), TestFolder::new());
            let postgres = Postgres::start_with_tls(&ca.server().issue());
            let connect = |port: u16, ca: &TestCa, password: &str| {
                let file = folder.write("password", format!("\u{feff}{password}\r\n"));
                fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
                let registry = Registry::new(&StateConfig {
                    password_file: Some(file.into()),
                    ca_file: Some(folder.write("ca.pem", ca.pem()).into()),
                    ..StateConfig::new(format!("postgres://rivet@127.0.0.1:{port}/postgres"))
                });
                let registry = registry.unwrap();
                registry.connect().map(|()| registry).map_err(|error| error.to_string())
            };
            let _open = connect(postgres.port(), &ca, Postgres::PASSWORD).unwrap();
            let sql = "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
                WHERE application_name = 'rivet-server'";
            assert_eq!(postgres.sql(sql), "t");

            let error = connect(postgres.port(), &TestCa::new("Other"), "x").unwrap_err();
            assert!(error.contains("UnknownIssuer"), "{error}");
            let error = connect(postgres.port(), &ca, "hunter2").unwrap_err();
            assert!(
                error.contains("authentication failed") && !error.contains("hunter2"),
                "{error}"
            );
            let plain = Postgres::start();
            let error = connect(plain.port(), &ca, Postgres::PASSWORD).unwrap_err();
            assert!(error.contains("does not support TLS"), "{error}");
        }

        #[tokio::test]
        #[ignore = "needs PostgreSQL"]
        async fn what_was_answered_survives_a_crash_and_the_next_call_reconnects() {
            let mut postgres = Postgres::start();
            postgres.sql("ALTER DATABASE postgres SET synchronous_commit = off");
            let registry = Registry::new(&StateConfig::new(postgres.uri())).unwrap();
            registry.connect().unwrap();
            registry.enrol(enrolment("a", 1, 1)).await.unwrap().unwrap();
            postgres.crash();
            postgres.resume();
            registry.enrol(enrolment("b", 2, 1)).await.unwrap().unwrap();
            assert!(registry.node("a").await.unwrap().is_some());

            postgres.crash();
            let error = registry.enrol(enrolment("c", 3, 1)).await.unwrap_err().to_string();
            assert!(error.contains("refused") && !error.contains(Postgres::PASSWORD), "{error}");
            assert_eq!(registry.standing("a", None), Standing::Good);
        }
    }
}
