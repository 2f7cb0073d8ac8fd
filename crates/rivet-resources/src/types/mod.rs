//! The resource types. Each implements [`Resource`] on its typed view, and has a line in `types!`.

mod archive;
mod block;
mod cron;
mod directory;
mod exec;
mod file;
mod group;
mod line;
mod link;
mod mount;
mod package;
pub(crate) mod plugin;
mod repository;
mod service;
mod ssh_key;
mod sysctl;
mod user;

use std::path::PathBuf;

use rivet_catalog::Spec;

use self::plugin::Plugged;
use crate::host::Host;
use crate::resource::Resource;

/// Something to do with a resource of any type.
pub(crate) trait Visitor<'a> {
    type Output;

    /// `same_type` picks out other resources of this one's type.
    fn visit<R: Resource>(self, resource: R, same_type: fn(Spec<'a>) -> Option<R>) -> Self::Output;
}

macro_rules! types {
    ($($view:ident => $name:literal,)+) => {
        /// Whether this one's type is built in, and a host can apply it.
        pub(crate) fn is_supported(resource: &rivet_catalog::Resource) -> bool {
            matches!(resource.type_name(), $($name)|+)
        }

        /// Hands `spec` to `visitor` as its own type, if that is supported.
        pub(crate) fn visit<'a, V: Visitor<'a>>(spec: Spec<'a>, visitor: V) -> Option<V::Output> {
            match spec {
                $(Spec::$view(resource) => Some(visitor.visit(resource, |spec| match spec {
                    Spec::$view(resource) => Some(resource),
                    _ => None,
                })),)+
                Spec::Plugin(attributes) => attributes.schema().plugin.map(|kind| {
                    if kind.definition.refreshes {
                        visitor.visit(Plugged::<true> { kind, attributes }, |_| None)
                    } else {
                        visitor.visit(Plugged::<false> { kind, attributes }, |_| None)
                    }
                }),
                _ => None,
            }
        }
    };
}

types! {
    Archive => "archive",
    Block => "block",
    Cron => "cron",
    Directory => "directory",
    Exec => "exec",
    File => "file",
    Group => "group",
    Line => "line",
    Link => "link",
    Mount => "mount",
    Package => "package",
    Repository => "repository",
    Service => "service",
    SshKey => "ssh_key",
    Sysctl => "sysctl",
    User => "user",
}

/// Whether a notification means something to `resource`.
pub(crate) fn refreshes(resource: &rivet_catalog::Resource) -> bool {
    struct Refreshes;
    impl<'a> Visitor<'a> for Refreshes {
        type Output = bool;

        fn visit<R: Resource>(self, _: R, _: fn(Spec<'a>) -> Option<R>) -> bool {
            R::REFRESHES
        }
    }
    visit(resource.spec(), Refreshes).unwrap_or_default()
}

/// The paths that `resource` manages.
pub(crate) fn claims(resource: &rivet_catalog::Resource, host: &Host<'_>) -> Vec<PathBuf> {
    struct Claims<'h, 'c>(&'h Host<'c>);
    impl<'a> Visitor<'a> for Claims<'_, '_> {
        type Output = Vec<PathBuf>;

        fn visit<R: Resource>(self, resource: R, _: fn(Spec<'a>) -> Option<R>) -> Vec<PathBuf> {
            resource.claims(self.0)
        }
    }
    visit(resource.spec(), Claims(host)).unwrap_or_default()
}
