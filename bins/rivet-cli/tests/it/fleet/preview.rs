//! `rivet-server preview`.

use serde_json::json;

use super::*;
use crate::harness::rivet;

const SITE: &str = r#"
file "conf" {
  path    = "${facts.root}/conf"
  content = "node = ${trusted.node}\nworkers = ${facts.role == "web" ? 4 : 1}\n"
}
file "key" {
  path    = "${facts.root}/key"
  content = sensitive("hunter2")
}
file "logo" {
  path   = "${facts.root}/logo"
  source = asset("logo.txt")
}
"#;

struct Scene {
    fleet: Fleet,
    author: Host,
    live: String,
}

impl Scene {
    /// Two web nodes and a database, whose catalogs all differ.
    fn new(blocks: &str) -> Self {
        let (fleet, author) = (recording(blocks), Host::with_site(SITE));
        author.write("site/logo.txt", "old logo\n");
        let live = fleet.publish(&author, "production");
        for (name, role) in [("web-1", "web"), ("web-2", "web"), ("db-1", "db")] {
            member(&fleet, name, role).run().ran().succeeds();
        }
        wait_for_check_ins(&fleet, &live, 3);
        Self { fleet, author, live }
    }

    /// The command that previews this site.
    fn preview(&self, main: &str) -> Command {
        self.author.set_site(main);
        let mut publish = rivet();
        publish.args(["release", "publish", "--json", "--store", &self.fleet.store()]);
        let published = publish.arg(self.author.join("site")).ran().succeeds().json();
        let release = published["release"].as_str().unwrap();
        operator(
            &self.fleet,
            &format!("preview --environment production --release {}", &release[..19]),
        )
    }
}

#[test]
fn nodes_that_change_alike_are_grouped_and_the_rest_left_out() {
    let scene = Scene::new("");
    let same = scene.preview(&format!("# A comment.\n{SITE}")).arg("--detailed-exitcode").ran();
    same.succeeds().prints("0 would change, 0 would fail, 3 unchanged.").never_shows("web-1");

    let more_workers = SITE.replace("? 4", "? 8");
    let shown = scene.preview(&more_workers).ran().succeeds();
    let expected = "2 nodes would change: urn:rivet:node:web-1, urn:rivet:node:web-2
  ~ file.conf
      content
        -workers = 4
        +workers = 8
";
    shown.prints(expected).prints("2 would change, 0 would fail, 1 unchanged.").never_shows("db-1");
    scene.preview(&more_workers).arg("--detailed-exitcode").ran().exits(2);
    assert_eq!(listed(&scene.fleet, &format!("--release {}", scene.live)).len(), 3);

    operator(&scene.fleet, "node revoke web-2").ran().succeeds();
    scene.preview(&more_workers).ran().succeeds().prints("1 node would change");
}

#[test]
fn assets_edges_and_outputs_are_shown_and_sensitive_values_are_not() {
    let scene = Scene::new("");
    scene.author.write("site/logo.txt", "new logo\n");
    let site = SITE
        .replace("hunter2", "swordfish")
        .replace("file \"conf\" {", "file \"conf\" {\n depends_on = [file.logo]");
    let site = format!("{site}output \"version\" {{ value = 2 }}");
    let ran = scene.preview(&site).arg("--json").ran().succeeds();
    let preview = ran.never_shows("hunter2").never_shows("swordfish").json();
    assert_eq!(
        preview["summary"],
        json!({"changed": 3, "unchanged": 0, "failed": 0, "unknown": 0})
    );
    let changes = preview["groups"][0]["changes"].as_array().unwrap();
    let diff = |address: &str| {
        let change = changes.iter().find(|change| change["address"] == address);
        change.unwrap_or_else(|| panic!("no {address}: {preview}"))["edits"][0]["diff"].clone()
    };
    assert_eq!(diff("file.key"), json!(["(sensitive)"]));
    assert_eq!(diff("file.logo"), json!(["-old logo", "+new logo"]));
    assert_eq!(diff("file.conf"), json!(["+file.logo"]));
    assert_eq!(diff("output.version"), json!(["+2"]));
    assert_eq!(diff("order").as_array().unwrap().len(), 2);

    scene.preview("").ran().succeeds().prints("  - file.conf\n  - file.key\n  - file.logo\n");
}

#[test]
fn a_node_that_would_not_compile_fails_the_preview() {
    let scene = Scene::new("");
    let site = SITE.replace("? 4 : 1", "? 8 : facts.cores");
    let ran = scene.preview(&site).arg("--detailed-exitcode").ran().exits(1);
    let ran = ran.prints("1 node would fail to compile: urn:rivet:node:db-1").prints("main.hcl:4:");
    ran.prints("2 would change, 1 would fail, 0 unchanged.");

    let words = format!("preview --environment staging --release {}", scene.live);
    operator(&scene.fleet, &words).ran().fails_with("no node has checked in to `staging`");
}

#[test]
fn a_node_whose_facts_are_over_its_quota_is_served_and_not_taken_as_unchanged() {
    let scene = Scene::new("limits {\n fact_bytes_per_node = 10\n}");
    scene.preview(SITE).arg("--detailed-exitcode").ran().exits(2).prints("0 unchanged, 3 unknown");
}

#[test]
fn secrets_are_read_as_the_nodes_rules_grant_them_and_never_shown() {
    let secrets = TestFolder::new();
    secrets.write("production/db/password", "swordfish");
    let scene = Scene::new(&format!(
        "secrets {{\n dir = {:?}\n}}\nallow \"db\" {{\n principal = \"mtls:uri:urn:rivet:node:db-1\"\n\
         environments = [\"production\"]\n secrets = [\"db/*\"]\n}}",
        secrets.path()
    ));
    let site = SITE.replace("sensitive(\"hunter2\")", "secret(\"db/password\")");
    let ran = scene.preview(&site).ran().exits(1).never_shows("swordfish");
    ran.prints("1 node would change: urn:rivet:node:db-1").prints("2 nodes would fail to compile");
}

#[test]
fn a_fix_is_previewed_while_the_live_release_or_its_pointer_is_broken() {
    let scene = Scene::new("");
    let mut preview = scene.preview(&SITE.replace("? 4", "? 8"));
    preview.ran().succeeds().never_shows("warning");

    let manifest = format!("store/releases/{}.json", scene.live.trim_start_matches("sha256:"));
    for (object, warning) in [
        (manifest.as_str(), format!("the release {} cannot be loaded", &scene.live[7..19])),
        ("store/environments/production.json", "pointer of `production` cannot be read".into()),
    ] {
        let sound = scene.fleet.folder.read(object);
        scene.fleet.folder.write(object, "damaged");
        let ran = preview.ran().succeeds().says(&warning).says(object);
        ran.prints("+ file.conf").prints("3 would change, 0 would fail, 0 unchanged.");
        if object.contains("environments") {
            let explained = operator(&scene.fleet, "node explain web-1").ran().succeeds();
            explained.prints("pointer cannot be read").prints("file.conf");
            let shown = preview.arg("--json").ran().succeeds().json();
            assert!(shown["warnings"][0].as_str().unwrap().contains(&warning), "{shown}");
        }
        scene.fleet.folder.write(object, sound);
    }
}

#[test]
fn preview_and_explain_compile_with_the_lock_that_they_are_given() {
    let (fleet, author) = (recording(""), Host::with_site(""));
    let lock = author.join("lock.json");
    let approving = |words: &str| {
        let words: Vec<_> = words.split(' ').collect();
        author.rivet(&words).arg("--plugin-lock").arg(&lock).ran().succeeds()
    };
    author.write("mail", std::fs::read(binary("rivet-plugin-mail")).unwrap());
    approving("plugin approve mail");
    let publish = |domain: &str, options: &str| {
        author.set_site(&format!(
            "rivet {{\n plugin \"mail\" {{ version = \"*\" }}\n}}\n\
             output \"x\" {{ value = mail::domain(\"a@{domain}\") }}"
        ));
        let words = format!("release publish site --json --store {}{options}", fleet.store());
        approving(&words).json()["release"].as_str().unwrap().to_owned()
    };
    let (live, candidate) = (publish("OLD", " --environment production"), publish("NEW", ""));
    // The running service was given no lock.
    let unapproved = "the plugin `mail` is not approved here";
    member(&fleet, "web-1", "web").run().ran().fails_with(unapproved);
    wait_for_check_ins(&fleet, &live, 1);

    let with = |words: &str, lock: &str| {
        operator(&fleet, words).arg("--plugin-lock").arg(author.join(lock)).ran()
    };
    let preview = format!("preview --environment production --release {candidate}");
    with(&preview, "lock.json").succeeds().prints("-old").prints("+new").never_shows("warning");
    with("node explain web-1", "lock.json").succeeds().never_shows("Errors");

    author.write("empty.json", r#"{"format": 1, "plugins": {}}"#);
    with(&preview, "empty.json").exits(1).prints(unapproved).says("cannot be loaded");
    with("node explain web-1", "empty.json").prints(unapproved);
    with(&preview, "absent.json").fails_with("absent.json");
}
