//! Text that ends up in another program's arguments or files stays one word or one line there.

use rivet_catalog::{Data, plugin::PluginType, schema::Schema};
use serde_json::{Value, json};

fn admit(attribute: &str, value: &Value) -> Result<Value, String> {
    let (kind, name) = attribute.split_once('.').unwrap();
    let schema = Schema::named(kind).unwrap();
    let data: Data = serde_json::from_value(value.clone()).unwrap();
    schema.attributes[schema.position(name).unwrap()]
        .kind
        .admit(data)
        .map(|data| serde_json::to_value(data).unwrap())
}

#[test]
fn values_take_one_canonical_form() {
    let key =
        "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA a@b";
    for (attribute, written, canonical) in [
        ("file.path", json!("//etc/./x/"), json!("/etc/x")),
        ("file.path", json!("/a/.b/..c"), json!("/a/.b/..c")),
        ("directory.path", json!("/"), json!("/")),
        ("file.mode", json!("644"), json!("0644")),
        ("file.mode", json!("04755"), json!("4755")),
        ("file.owner", json!(1000), json!("1000")),
        ("service.name", json!("getty@tty1.service"), json!("getty@tty1")),
        ("service.name", json!("a.timer.service"), json!("a.timer.service")),
        ("user.groups", json!(["b", "a", "b"]), json!(["a", "b"])),
        ("user.uid", json!("1000"), json!(1000)),
        ("package.name", json!("g++"), json!("g++")),
        ("ssh_key.key", json!(format!("{key}\r\n")), json!(key)),
        ("cron.schedule", json!("*/5 1-3,22 * Jan mon-fri"), json!("*/5 1-3,22 * Jan mon-fri")),
        ("exec.env", json!({"A": 1, "B": null}), json!({"A": "1"})),
        ("mount.options", json!("ro,noexec"), json!(["ro,noexec"])),
    ] {
        assert_eq!(admit(attribute, &written), Ok(canonical), "{attribute}");
    }
}

#[test]
fn f4_c1_and_their_kin_are_refused() {
    for (attribute, values) in [
        ("file.mode", json!([644, "0888", "u+x", "77", "17777"])),
        ("file.path", json!(["etc/x", "/etc/../x", "/a\nb", ""])),
        ("file.owner", json!(["-R", "a:b", "a\nb", ""])),
        ("file.ensure", json!(["directory"])),
        ("file.source", json!(["files/x", {"folder": []}])),
        (
            "directory.source",
            json!([{"folder": [{"path": "../x", "blob": {"digest": "0".repeat(64), "size": 0}, "executable": false}]}]),
        ),
        ("package.name", json!(["-y", "git-", "a b", "git*", "./x.deb", "git=1"])),
        ("service.name", json!(["--now", "a*", "a/b"])),
        ("user.comment", json!(["a:b"])),
        ("user.uid", json!([-1, 4294967295_u32, 1.5])),
        ("cron.name", json!(["backup.sh"])),
        (
            "cron.schedule",
            json!(["* * * *", "60 * * * *", "5/2 * * * *", "@often", "* * * * * root"]),
        ),
        ("cron.command", json!(["a\n* * * * * root b"])),
        ("sysctl.name", json!(["../x", "a..b", "a=b"])),
        (
            "ssh_key.key",
            json!([
                "ssh-rsa AAAAC3NzaC1lZDI1NTE5",
                "command=\"x\" ssh-ed25519 AAAAC3NzaC1lZDI1NTE5",
                "ssh-rsa"
            ]),
        ),
        ("exec.command", json!(["ls -l", [], ["a\u{0}"]])),
        ("exec.env", json!([{"A=B": "c"}])),
        ("line.match", json!(["("])),
    ] {
        for value in values.as_array().unwrap() {
            assert!(admit(attribute, value).is_err(), "{attribute} took {value}");
        }
    }
}

#[test]
fn each_definition_of_a_plugins_type_has_one_schema() {
    let schema = |number: usize, sensitive: bool| {
        let kind = json!({"plugin": "many", "version": "^1", "name": format!("t{number}"),
            "definition": {"attributes": {"key": {"sensitive": sensitive}}}});
        serde_json::from_value::<PluginType>(kind).unwrap().into_schema().unwrap()
    };
    let first: Vec<_> = (0..2000).map(|number| schema(number, false)).collect();
    for (number, first) in first.into_iter().enumerate() {
        assert_eq!(first.name, format!("many_t{number}"));
        assert!(std::ptr::eq(schema(number, false), first));
        assert!(schema(number, true).attributes[1].always_sensitive);
    }
}
