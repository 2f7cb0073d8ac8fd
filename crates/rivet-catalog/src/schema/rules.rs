//! The rules that relate a resource's attributes to one another.

use super::{
    Violation,
    types::{Ensure, Spec},
};

pub(super) fn check(spec: Spec<'_>) -> Result<(), Violation> {
    match spec {
        Spec::File(file) => {
            let sources = [file.content.is_some(), file.source.is_some(), file.fragments];
            let second = if file.fragments { "fragments" } else { "source" };
            refuse(
                sources.iter().filter(|set| **set).count() > 1,
                second,
                "a `file` takes at most one of `content`, `source` and `fragments`",
            )?;
            refuse(file.path == "/", "path", "`/` cannot be a file")?;
            let blind =
                file.validate.is_some_and(|argv| !argv.iter().any(|word| word.contains("%s")));
            refuse(blind, "validate", "`validate` needs `%s` where the candidate file's path goes")
        }
        Spec::Directory(directory) => {
            let destroys = directory.purge || directory.ensure == Ensure::Absent;
            refuse(directory.path == "/" && destroys, "path", "`/` cannot be purged or removed")
        }
        Spec::Link(link) => {
            refuse(link.path == "/", "path", "`/` cannot be a link")?;
            need(link.ensure == Ensure::Present && link.target.is_none(), "a `link` needs `target`")
        }
        Spec::Line(line) => {
            need(line.line.is_none() && line.ensure == Ensure::Present, "a `line` needs `line`")?;
            need(
                line.line.is_none() && line.r#match.is_none(),
                "an absent `line` needs `line` or `match`",
            )
        }
        Spec::Block(block) => need(
            block.ensure == Ensure::Present && block.content.is_none(),
            "a `block` needs `content`",
        ),
        Spec::Archive(archive) => need(
            archive.ensure == Ensure::Present && archive.source.is_none(),
            "an `archive` needs `source`",
        ),
        Spec::Package(package) => {
            refuse(
                package.version.is_some() && package.ensure != Ensure::Present,
                "version",
                "`version` goes only with `ensure = \"present\"`",
            )?;
            refuse(
                package.hold == Some(true) && package.ensure != Ensure::Present,
                "hold",
                "`hold = true` goes only with `ensure = \"present\"`",
            )
        }
        Spec::Repository(repository) => need(
            repository.ensure == Ensure::Present && repository.url.is_none(),
            "a `repository` needs `url`",
        ),
        Spec::Service(service) => {
            let wanted = service.ensure == Some(Ensure::Running) || service.enabled == Some(true);
            refuse(
                service.masked == Some(true) && wanted,
                "masked",
                "a masked `service` can be neither running nor enabled",
            )
        }
        Spec::User(user) => refuse(
            user.exact_groups && user.groups.is_none(),
            "exact_groups",
            "`exact_groups` needs `groups`, which may be empty",
        ),
        Spec::Cron(cron) => {
            let whole = cron.schedule.is_some() && cron.command.is_some();
            need(
                cron.ensure == Ensure::Present && !whole,
                "a `cron` needs `schedule` and `command`",
            )
        }
        Spec::Sysctl(sysctl) => need(
            sysctl.ensure == Ensure::Present && sysctl.value.is_none(),
            "a `sysctl` needs `value`",
        ),
        Spec::Mount(mount) => {
            let whole = mount.device.is_some() && mount.fstype.is_some();
            need(mount.ensure != Ensure::Absent && !whole, "a `mount` needs `device` and `fstype`")
        }
        Spec::Exec(exec) => {
            refuse(
                exec.command.is_some() && exec.script.is_some(),
                "script",
                "an `exec` takes `command` or `script`, not both",
            )?;
            refuse(
                exec.success_codes.is_empty(),
                "success_codes",
                "`success_codes` needs at least one code",
            )?;
            need(
                exec.command.is_none() && exec.script.is_none(),
                "an `exec` needs `command` or `script`",
            )
        }
        Spec::Fragment(_) | Spec::Group(_) | Spec::SshKey(_) | Spec::Plugin(_) => Ok(()),
    }
}

fn refuse(broken: bool, attribute: &'static str, message: &str) -> Result<(), Violation> {
    if broken {
        Err(Violation { attribute: Some(attribute), message: message.into() })
    } else {
        Ok(())
    }
}

fn need(missing: bool, message: &str) -> Result<(), Violation> {
    if missing { Err(Violation { attribute: None, message: message.into() }) } else { Ok(()) }
}
