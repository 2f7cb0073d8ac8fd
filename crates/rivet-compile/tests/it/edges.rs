//! The order of a catalog, and its edges.

use serde_json::json;

use crate::support::site;

fn call(name: &str, source: &str, more: &str) -> String {
    format!("module \"{name}\" {{\n source = \"./modules/{source}\"\n {more}\n}}\n")
}

#[test]
fn the_order_is_that_of_declaration_until_an_edge_demands_another() {
    let catalog = site(
        "package \"a\" { depends_on = [package.c] }\npackage \"b\" {}\npackage \"c\" {}\npackage \"d\" {}\npackage \"e\" { before = [package.d] }",
    );
    assert_eq!(
        catalog.order(),
        [
            "package.b",
            "package.c",
            "package.a after:package.c",
            "package.e",
            "package.d after:package.e"
        ]
    );
}

#[test]
fn notifies_and_subscribes_are_one_edge_from_either_end() {
    let catalog = site(
        "service \"s\" { subscribes = [package.a] }\npackage \"a\" {}\npackage \"b\" { notifies = [resource(\"service\", \"s.service\")] }",
    );
    assert_eq!(catalog.order(), ["package.a", "package.b", "service.s on:package.a on:package.b"]);
    site("package \"b\" { notifies = [resource(\"service\", \"ngnix\")] }\nservice \"nginx\" {}")
        .fails("undeclared-resource", "did you mean `nginx`?");
}

#[test]
fn reading_an_attribute_is_an_edge_through_locals_variables_and_outputs() {
    let main = call("m", "m", "names = local.names")
        + "locals { names = [package.a.name, package.b.name] }\npackage \"a\" {}\npackage \"b\" {}";
    let catalog = site(&main).module("m", "variable \"names\" {}\npackage \"free\" {}\nfile \"f\" {\n path = \"/f\"\n content = join(\",\", var.names)\n}");
    assert_eq!(
        catalog.order(),
        [
            "module.m.package.free",
            "package.a",
            "package.b",
            "module.m.file.f after:package.a after:package.b"
        ]
    );
}

#[test]
fn an_edge_between_modules_joins_all_their_resources_at_a_cost_in_their_sum() {
    let many = |prefix: &str| {
        format!("package \"p\" {{ for_each = [for n in range(facts.n) : \"{prefix}${{n}}\"] }}")
    };
    let catalog = site(&(call("b", "b", "subscribes = [module.a]") + &call("a", "a", "")))
        .module("a", &many("a"))
        .module("b", &many("b"));
    let order = catalog.clone().facts(json!({"n": 2})).order();
    assert_eq!(
        order[3],
        r#"module.b.package.p["b1"] on:module.a.package.p["a0"] on:module.a.package.p["a1"]"#
    );
    let large = catalog.facts(json!({"n": 1000})).catalog();
    let links: usize = large
        .resources()
        .iter()
        .map(|it| it.predecessors().count())
        .chain(large.groups().iter().map(Vec::len))
        .sum();
    assert_eq!(links, 2000);
}

#[test]
fn an_edge_between_modules_skips_what_both_declare() {
    let catalog = site(&(call("b", "b", "depends_on = [module.a]") + &call("a", "a", "")))
        .module("a", "package \"git\" {}\npackage \"a\" {}")
        .module("b", "package \"b\" {}\npackage \"git\" {}");
    assert_eq!(
        catalog.order(),
        [
            "module.b.package.git",
            "module.a.package.a",
            "module.b.package.b after:module.a.package.a"
        ]
    );
}

#[test]
fn what_is_left_out_keeps_the_order_around_it_and_nothing_else() {
    let main = "package \"c\" { subscribes = [package.gone] }\npackage \"gone\" {\n when = false\n depends_on = [module.m]\n notifies = [resource(\"service\", \"none\")]\n}\n";
    let catalog = site(
        &(main.to_owned()
            + &call("m", "m", "when = false")
            + "package \"a\" { notifies = [module.m] }"),
    )
    .module("m", "package \"x\" {}");
    assert_eq!(catalog.order(), ["package.a", "package.c"]);
}

#[test]
fn paths_and_owners_get_their_edges_reversed_for_removal() {
    let with = |ensure: &str| {
        site(&format!(
            r#"file "f" {{
                 path   = "/srv/app/deep/f"
                 owner  = "app"
                 ensure = "{ensure}"
               }}
               user "app" {{
                 group  = "ops"
                 ensure = "{ensure}"
               }}
               directory "d" {{
                 path   = "/srv/app/"
                 ensure = "{ensure}"
               }}
               group "ops" {{ ensure = "{ensure}" }}"#
        ))
    };
    assert_eq!(
        with("present").order(),
        [
            "directory.d",
            "group.ops",
            "user.app after:group.ops",
            "file.f after:directory.d after:user.app"
        ]
    );
    assert_eq!(
        with("absent").order(),
        ["file.f", "user.app after:file.f", "directory.d after:file.f", "group.ops after:user.app"]
    );
}

#[test]
fn an_automatic_edge_gives_way_to_a_declared_one() {
    let catalog = site(
        "directory \"d\" {\n path = \"/d\"\n depends_on = [package.p]\n}\npackage \"p\" { depends_on = [file.f] }\nfile \"f\" { path = \"/d/f\" }\nfile \"g\" { path = \"/d/g\" }",
    );
    assert_eq!(
        catalog.order(),
        [
            "file.f",
            "package.p after:file.f",
            "directory.d after:package.p",
            "file.g after:directory.d"
        ]
    );
}

#[test]
fn a_cycle_is_shown_as_a_path() {
    site("package \"a\" { depends_on = [package.b] }\npackage \"b\" { depends_on = [package.c] }\npackage \"c\" { subscribes = [package.a] }")
        .fails("cycle", "package.a -> package.b -> package.c -> package.a");
    site("package \"a\" { depends_on = [package.a] }").fails("cycle", "package.a -> package.a");
    site("package \"a\" { depends_on = [\"package.b\"] }").fails("type-mismatch", "without quotes");
}

#[test]
fn any_edges_are_either_honoured_or_reported_as_a_cycle() {
    let (mut random, mut ordered) = (fastrand::Rng::with_seed(7), 0);
    for _ in 0..300 {
        let paths = ["/a", "/a/b", "/a/b/c", "/a/d", "/e", "/e/f"];
        let edges: Vec<_> =
            (0..random.usize(..6)).map(|_| (random.usize(..6), random.usize(..6))).collect();
        let mut main = String::new();
        for (node, path) in paths.iter().enumerate() {
            let needs: Vec<_> = edges
                .iter()
                .filter(|(_, to)| *to == node)
                .map(|(from, _)| format!("directory.d{from}"))
                .collect();
            main += &format!(
                "directory \"d{node}\" {{\n path = \"{path}\"\n depends_on = [{}]\n}}\n",
                needs.join(", ")
            );
        }
        let mut left: Vec<_> = (0..6).collect();
        while let Some(free) = left
            .iter()
            .position(|node| !edges.iter().any(|(from, to)| to == node && left.contains(from)))
        {
            left.remove(free);
        }
        if !left.is_empty() {
            assert!(site(&main).errors().iter().all(|it| it.code == "cycle"), "{main}");
            continue;
        }
        let order = site(&main).order();
        for (from, to) in edges {
            let line =
                order.iter().find(|line| line.starts_with(&format!("directory.d{to}"))).unwrap();
            assert!(line.contains(&format!("after:directory.d{from}")), "{main}");
        }
        ordered += 1;
    }
    assert!(ordered > 100);
}
