//! Every built-in resource type, declared once: each declaration yields a [`Schema`] and a typed view.
//!
//! In a view, `None` is an attribute left out, which a host leaves alone on an existing object.

use std::collections::BTreeMap;

use super::{
    Attribute, IdentityRule, Kind,
    Kind::{Bool, Int, OneOf, Text},
    Schema, Syntax,
    field::Field,
};
use crate::{Asset, Attributes};

/// The state that a resource asks for. Each type takes only some of these.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ensure {
    /// It exists. For a mount: it is in `/etc/fstab`, mounted or not.
    Present,
    /// It does not exist.
    Absent,
    /// The package is at its newest version.
    Latest,
    /// The package and its configuration are gone.
    Purged,
    /// The service runs.
    Running,
    /// The service does not run.
    Stopped,
    /// The mount is in `/etc/fstab` and mounted.
    Mounted,
}

/// What a refresh does to a service.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refresh {
    /// Restart it.
    Restart,
    /// Reload it.
    Reload,
}

/// Permission bits, at most `0o7777`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mode(pub u32);

/// Something to run.
#[derive(Clone, PartialEq, Eq)]
pub enum Command<'a> {
    /// A program and its arguments, with no shell.
    Argv(Vec<&'a str>),
    /// A script for `/bin/sh -eu`.
    Script(&'a str),
}

/// Bytes that are given in place or as an asset.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content<'a> {
    /// In the catalog.
    Text(&'a str),
    /// Beside it.
    Asset(&'a Asset),
}

/// Declares resource types. An attribute is `name: ViewType, kind, flags… (= default)?;`, where the flags are
/// `required`, `content` and `always_sensitive`. The first attribute is the start of the identity.
macro_rules! resource_types {
    ($(
        $(#[doc = $doc:literal])+
        $view:ident($schema:ident, $name:literal, $identity:ident) {$(
            $(#[doc = $attribute_doc:literal])+
            $attribute:ident: $field:ty, $kind:expr $(, $flag:ident)* $(=> $default:expr)?;
        )+}
    )+) => {
        /// The typed view of a resource of any type. Views have no `Debug`, since they may hold sensitive values.
        #[derive(Clone)]
        pub enum Spec<'a> {
            $($(#[doc = $doc])+ $view($view<'a>),)+
            /// A type that a plugin provides, which [`Schema::plugin`] describes.
            Plugin(&'a Attributes),
        }

        pub(super) static ALL: &[&Schema] = &[$(&$schema),+];

        $(
            $(#[doc = $doc])+
            #[derive(Clone)]
            pub struct $view<'a> {
                $($(#[doc = $attribute_doc])+ pub $attribute: $field,)+
            }

            #[doc = concat!("The schema of `", $name, "`.")]
            pub static $schema: Schema = Schema {
                name: $name,
                doc: concat!($($doc, "\n"),+),
                identity: IdentityRule::$identity,
                plugin: None,
                attributes: &[$(
                    Attribute {
                        $($flag: true,)*
                        ..attribute(stringify!($attribute), concat!($($attribute_doc, "\n"),+), $kind, &[$(stringify!($default))?])
                    },
                )+],
                view: |attributes: &Attributes| {
                    let mut values = (0..).map(|position| attributes.get(position));
                    Spec::$view($view {$(
                        $attribute: match values.next().flatten() {
                            $(None => $default,)?
                            value => Field::read(value),
                        },
                    )+})
                },
            };
        )+
    };
}

const fn attribute(
    name: &'static str,
    doc: &'static str,
    kind: Kind,
    default: &[&'static str],
) -> Attribute {
    // `match` is a keyword, so its field is a raw identifier.
    let name = if let [b'r', b'#', ..] = name.as_bytes() { name.split_at(2).1 } else { name };
    Attribute { doc, default: default.first().copied(), ..Attribute::bare(name, kind) }
}

const PRESENCE: Kind = OneOf(&["present", "absent"]);
const PATH: Kind = Text(Syntax::Path);
const USER_NAME: Kind = Text(Syntax::User);
const GROUP_NAME: Kind = Text(Syntax::Group);
/// `(uid_t) -1` means "no change" to the kernel.
const ID: Kind = Int(0, u32::MAX as i64 - 1);

resource_types! {
    /// A regular file. With none of `content`, `source` and `fragments`, its bytes are left alone.
    File(FILE, "file", SharedPath) {
        /// Where it is. Missing parents are made with mode 0755.
        path: &'a str, PATH, required;
        /// Whether it exists.
        ensure: Ensure, PRESENCE => Ensure::Present;
        /// Its text.
        content: Option<&'a str>, Text(Syntax::Any), content;
        /// Its bytes, of any size and kind.
        source: Option<&'a Asset>, Kind::FileAsset, content;
        /// Join the `fragment`s of this path into `content`, at compile time.
        fragments: bool, Bool => false;
        /// Its owner.
        owner: Option<&'a str>, USER_NAME;
        /// Its group.
        group: Option<&'a str>, GROUP_NAME;
        /// Its permissions. A new file is 0644, or 0600 if its content is sensitive.
        mode: Option<Mode>, Kind::Mode;
        /// With `false`, the content is written only when the file is created.
        replace: bool, Bool => true;
        /// A command that must accept new content before it is put in place; `%s` stands for the candidate file.
        validate: Option<Vec<&'a str>>, Kind::Argv;
    }

    /// A directory.
    Directory(DIRECTORY, "directory", SharedPath) {
        /// Where it is. Missing parents are made with mode 0755.
        path: &'a str, PATH, required;
        /// Whether it exists.
        ensure: Ensure, PRESENCE => Ensure::Present;
        /// Its owner.
        owner: Option<&'a str>, USER_NAME;
        /// Its group.
        group: Option<&'a str>, GROUP_NAME;
        /// Its permissions. A new directory is 0755.
        mode: Option<Mode>, Kind::Mode;
        /// A folder of the site whose files it holds.
        source: Option<&'a Asset>, Kind::FolderAsset, content;
        /// Remove whatever in it the catalog does not manage.
        purge: bool, Bool => false;
        /// Let `ensure = "absent"` remove it even if it is not empty.
        force: bool, Bool => false;
    }

    /// A symbolic link.
    Link(LINK, "link", SharedPath) {
        /// Where it is.
        path: &'a str, PATH, required;
        /// Whether it exists.
        ensure: Ensure, PRESENCE => Ensure::Present;
        /// What it points to, absolute or relative.
        target: Option<&'a str>, Text(Syntax::Target);
        /// The link's own owner.
        owner: Option<&'a str>, USER_NAME;
        /// The link's own group.
        group: Option<&'a str>, GROUP_NAME;
        /// Replace a file that is in its place.
        force: bool, Bool => false;
    }

    /// A piece of a `file` that has `fragments = true`. The compiler joins the pieces, so a host never sees one.
    Fragment(FRAGMENT, "fragment", Origin) {
        /// The file's path.
        path: &'a str, PATH, required;
        /// With `"absent"`, the piece is left out.
        ensure: Ensure, PRESENCE => Ensure::Present;
        /// The piece, joined as it is: end it with a newline.
        content: &'a str, Text(Syntax::Any), required, content;
        /// Lower comes first; equal ones come in the order of declaration.
        order: i64, Int(i32::MIN as i64, i32::MAX as i64) => 50;
    }

    /// One line of a file whose other lines are left alone.
    Line(LINE, "line", Line) {
        /// The file.
        path: &'a str, PATH, required;
        /// Whether the line is there.
        ensure: Ensure, PRESENCE => Ensure::Present;
        /// The line, without its line end.
        line: Option<&'a str>, Text(Syntax::Line), content;
        /// The lines that it replaces, or that are removed. By default, exactly `line`.
        r#match: Option<&'a str>, Text(Syntax::Regex), content;
        /// A new line goes after the last line that matches this, or else at the end.
        after: Option<&'a str>, Text(Syntax::Regex);
        /// Create the file if it is missing.
        create: bool, Bool => false;
    }

    /// Lines between two marker comments, in a file whose other lines are left alone.
    Block(BLOCK, "block", Block) {
        /// The file.
        path: &'a str, PATH, required;
        /// Whether the block is there.
        ensure: Ensure, PRESENCE => Ensure::Present;
        /// What tells this block from others in the file.
        marker: &'a str, Text(Syntax::Label), required;
        /// The lines.
        content: Option<&'a str>, Text(Syntax::Any), content;
        /// What starts a comment in this file.
        comment: &'a str, Text(Syntax::Label) => "#";
        /// Create the file if it is missing.
        create: bool, Bool => false;
    }

    /// An archive, extracted into a directory. It removes only what it extracted.
    Archive(ARCHIVE, "archive", First) {
        /// The directory.
        path: &'a str, PATH, required;
        /// Whether it is extracted.
        ensure: Ensure, PRESENCE => Ensure::Present;
        /// A tar, tar.gz, tar.xz, tar.zst or zip file.
        source: Option<&'a Asset>, Kind::FileAsset, content;
        /// How many leading segments to drop from each member's path.
        strip_components: u32, Int(0, 255) => 0;
        /// The owner of what is extracted.
        owner: Option<&'a str>, USER_NAME;
        /// The group of what is extracted.
        group: Option<&'a str>, GROUP_NAME;
    }

    /// A package of apt or dnf. Neighbours in the order install in one transaction.
    Package(PACKAGE, "package", First) {
        /// Its name.
        name: &'a str, Text(Syntax::Package), required;
        /// Its state. Removal fails if packages that are not declared absent would go with it.
        ensure: Ensure, OneOf(&["present", "absent", "latest", "purged"]) => Ensure::Present;
        /// The exact version.
        version: Option<&'a str>, Text(Syntax::Version);
        /// Whether the package manager holds it at its version.
        hold: Option<bool>, Bool;
    }

    /// A package repository of apt or dnf.
    Repository(REPOSITORY, "repository", First) {
        /// Its name, which its files are named after.
        name: &'a str, Text(Syntax::FileName), required;
        /// Whether it is configured.
        ensure: Ensure, PRESENCE => Ensure::Present;
        /// Its base address.
        url: Option<&'a str>, Text(Syntax::Word), content;
        /// For apt: its suites, such as `bookworm`.
        suites: Vec<&'a str>, Kind::List(&Text(Syntax::Word));
        /// For apt: its components, such as `main`.
        components: Vec<&'a str>, Kind::List(&Text(Syntax::Word));
        /// The OpenPGP key that signs it.
        key: Option<Content<'a>>, Kind::TextOrAsset, content;
    }

    /// A systemd unit of any type.
    Service(SERVICE, "service", First) {
        /// The unit; `nginx.service` is `nginx`.
        name: &'a str, Text(Syntax::Unit), required;
        /// Whether it runs. Left out, it is neither started nor stopped.
        ensure: Option<Ensure>, OneOf(&["running", "stopped"]);
        /// Whether it starts at boot.
        enabled: Option<bool>, Bool;
        /// Whether it is masked.
        masked: Option<bool>, Bool;
        /// What a refresh does.
        refresh: Refresh, OneOf(&["restart", "reload"]) => Refresh::Restart;
        /// A command that must pass before a start or a refresh.
        validate: Option<Vec<&'a str>>, Kind::Argv;
    }

    /// A local user. An absent one keeps its home.
    User(USER, "user", First) {
        /// Its name.
        name: &'a str, USER_NAME, required;
        /// Whether it exists.
        ensure: Ensure, PRESENCE => Ensure::Present;
        /// Its number.
        uid: Option<u32>, ID;
        /// Its primary group.
        group: Option<&'a str>, GROUP_NAME;
        /// Other groups that it is in.
        groups: Option<Vec<&'a str>>, Kind::Set(&GROUP_NAME);
        /// Take it out of every group that `groups` does not list.
        exact_groups: bool, Bool => false;
        /// Its home directory.
        home: Option<&'a str>, PATH;
        /// Whether a new user gets a home directory.
        create_home: Option<bool>, Bool;
        /// Its login shell.
        shell: Option<&'a str>, PATH;
        /// Its full name or purpose.
        comment: Option<&'a str>, Text(Syntax::Field);
        /// Give a new user a number from the system range.
        system: bool, Bool => false;
        /// Its password as `/etc/shadow` holds it.
        password_hash: Option<&'a str>, Text(Syntax::Field), content, always_sensitive;
        /// Whether its password is locked.
        locked: Option<bool>, Bool;
        /// Remove the authorized keys that no `ssh_key` declares.
        purge_ssh_keys: bool, Bool => false;
    }

    /// A local group.
    Group(GROUP, "group", First) {
        /// Its name.
        name: &'a str, GROUP_NAME, required;
        /// Whether it exists.
        ensure: Ensure, PRESENCE => Ensure::Present;
        /// Its number.
        gid: Option<u32>, ID;
        /// Give a new group a number from the system range.
        system: bool, Bool => false;
    }

    /// A key in a user's `~/.ssh/authorized_keys`.
    SshKey(SSH_KEY, "ssh_key", SshKey) {
        /// The user.
        user: &'a str, USER_NAME, required;
        /// Whether the key is authorized.
        ensure: Ensure, PRESENCE => Ensure::Present;
        /// The public key's line.
        key: &'a str, Text(Syntax::SshKey), required, content;
        /// Options as sshd(8) writes them, one an element, such as `no-pty` or `from="10.0.0.0/8"`.
        options: Option<Vec<&'a str>>, Kind::List(&Text(Syntax::Label)), content;
    }

    /// A job in `/etc/cron.d`.
    Cron(CRON, "cron", First) {
        /// Its name, which its file is named after.
        name: &'a str, Text(Syntax::CronName), required;
        /// Whether it is scheduled.
        ensure: Ensure, PRESENCE => Ensure::Present;
        /// When it runs.
        schedule: Option<&'a str>, Text(Syntax::Schedule);
        /// A shell command, which reaches the shell as it is written.
        command: Option<&'a str>, Text(Syntax::Label), content;
        /// Who runs it.
        user: &'a str, USER_NAME => "root";
        /// Its environment.
        env: BTreeMap<&'a str, &'a str>, Kind::Env(Syntax::Line), content;
    }

    /// A kernel parameter, set now and at boot.
    Sysctl(SYSCTL, "sysctl", First) {
        /// The parameter.
        name: &'a str, Text(Syntax::Sysctl), required;
        /// With `"absent"`, it is no longer set at boot; the live value stays.
        ensure: Ensure, PRESENCE => Ensure::Present;
        /// Its value.
        value: Option<&'a str>, Text(Syntax::Line), content;
    }

    /// A file system in `/etc/fstab`.
    Mount(MOUNT, "mount", First) {
        /// The mount point.
        path: &'a str, PATH, required;
        /// With `"present"`, it is in `/etc/fstab` and neither mounted nor unmounted.
        ensure: Ensure, OneOf(&["mounted", "present", "absent"]) => Ensure::Mounted;
        /// What is mounted.
        device: Option<&'a str>, Text(Syntax::Label);
        /// Its type.
        fstype: Option<&'a str>, Text(Syntax::Word);
        /// Its options, one an element or separated by commas.
        options: Option<Vec<&'a str>>, Kind::Options;
    }

    /// A command. With no guard and no `refresh_only`, it runs every time.
    Exec(EXEC, "exec", Origin) {
        /// The program and its arguments, run with no shell.
        command: Option<Vec<&'a str>>, Kind::Argv, content;
        /// A script for `/bin/sh -eu`.
        script: Option<&'a str>, Text(Syntax::Argument), content;
        /// Do not run if this path exists.
        creates: Option<&'a str>, PATH;
        /// Do not run if this succeeds. Guards run in a dry run too.
        unless: Option<Command<'a>>, Kind::ArgvOrScript, content;
        /// Run only if this succeeds.
        only_if: Option<Command<'a>>, Kind::ArgvOrScript, content;
        /// Run only when refreshed.
        refresh_only: bool, Bool => false;
        /// The working directory, for the guards too.
        cwd: Option<&'a str>, PATH;
        /// Environment variables, for the guards too.
        env: BTreeMap<&'a str, &'a str>, Kind::Env(Syntax::Argument), content;
        /// Who runs it and its guards.
        user: Option<&'a str>, USER_NAME;
        /// How long it may take, in seconds.
        timeout_secs: u32, Int(1, 604_800) => 300;
        /// The exit codes that mean success.
        success_codes: Vec<u32>, Kind::Set(&Int(0, 255)) => vec![0];
    }
}
