//! Backing up and restoring the registry, by the production guide's own commands.

mod full {
    use std::fs;
    use std::os::unix::fs::MetadataExt;
    use std::process::Command;

    use rivet_testkit::{Postgres, documented_commands};

    use crate::harness::{Deployment, MTLS, SHOW_TRUSTED, rivet_server};

    /// `lose` destroys the registry, which the guide's commands for `database` know as `registry`.
    async fn outlives_its_loss(
        deployment: &Deployment,
        database: &str,
        registry: &str,
        lose: impl Fn(),
    ) {
        let backup = deployment.folder.join("backup");
        let follow = |verb: &str| {
            let script = documented_commands("production.md", &format!("{verb} {database}"));
            let mut shell = Command::new("sh");
            shell.args(["-euc", &script]).env("REGISTRY", registry).env("BACKUP", &backup);
            let output = shell.output().unwrap();
            assert!(output.status.success(), "{script}{output:?}");
        };
        let revoke = |name: &str| {
            let mut command = rivet_server();
            command.args(["node", "revoke", "--unseen", &format!("urn:rivet:node:{name}")]);
            let output = command.arg("--config").arg(deployment.folder.join("server.hcl")).output();
            assert!(output.as_ref().unwrap().status.success(), "{output:?}");
        };
        let admitted = async || {
            let service = deployment.start();
            let status = async |name| deployment.node(&service, name).compile().await.status;
            [status("before").await == 200, status("after").await == 200]
        };

        let service = deployment.start();
        revoke("before");
        follow("Back up");
        assert_eq!(fs::metadata(&backup).unwrap().mode() & 0o077, 0);
        revoke("after");
        drop(service);
        assert_eq!(admitted().await, [false, false]);

        follow("Restore");
        assert_eq!(admitted().await, [false, true], "over the later registry");
        lose();
        follow("Restore");
        assert_eq!(admitted().await, [false, true], "into nothing");
    }

    async fn deployment(uri: &str) -> Deployment {
        let deployment = Deployment::serving(SHOW_TRUSTED).await;
        deployment.configure(&format!("{MTLS}state {{\n uri = \"{uri}\"\n}}"));
        deployment
    }

    #[tokio::test]
    #[ignore = "needs sqlite3"]
    async fn sqlite_is_restored() {
        let deployment = deployment("sqlite:registry.db").await;
        let file = deployment.folder.join("registry.db");
        let lose = || fs::remove_file(&file).unwrap();
        outlives_its_loss(&deployment, "SQLite", file.to_str().unwrap(), lose).await;
    }

    #[tokio::test]
    #[ignore = "needs PostgreSQL"]
    async fn postgresql_is_restored() {
        let postgres = Postgres::start();
        let lose = || drop(postgres.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public"));
        let uri = postgres.uri();
        outlives_its_loss(&deployment(&uri).await, "PostgreSQL", &uri, lose).await;
    }
}
