//! The forms of strings. They are strict wherever the text ends up in another program's arguments or files, so that
//! it stays one word or one line there.

use std::{borrow::Cow, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};

/// The form that a string attribute must have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// Anything.
    Any,
    /// Anything that a program can take as an argument: no NUL.
    Argument,
    /// One line, possibly empty.
    Line,
    /// One line that is not blank.
    Label,
    /// One word that does not look like an option.
    Word,
    /// A field of `/etc/passwd`.
    Field,
    /// An absolute path.
    Path,
    /// A symlink's target.
    Target,
    /// A user's name or number.
    User,
    /// A group's name or number.
    Group,
    /// A package's name.
    Package,
    /// A package's version.
    Version,
    /// A systemd unit.
    Unit,
    /// A name that becomes a file's name in a `.d` folder.
    FileName,
    /// A name that cron accepts in `/etc/cron.d`.
    CronName,
    /// A cron schedule.
    Schedule,
    /// A kernel parameter.
    Sysctl,
    /// An environment variable's name.
    Variable,
    /// A regular expression.
    Regex,
    /// An OpenSSH public key line.
    SshKey,
}

impl Syntax {
    /// What it takes, for the reference and for messages.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Any => "a string",
            Self::Argument => "a string without a NUL character",
            Self::Line => "a single line, without a newline",
            Self::Label => "a single line that is not blank",
            Self::Word => "one word that does not start with `-`",
            Self::Field => "a single line without `:`",
            Self::Path => "an absolute path without `..` or control characters",
            Self::Target => "a path that is not empty",
            Self::User => "a user's name or number",
            Self::Group => "a group's name or number",
            Self::Package => "a package's name",
            Self::Version => "a package's version",
            Self::Unit => "a systemd unit's name",
            Self::FileName => "a name of letters, digits, `_`, `-` and `.`",
            Self::CronName => "a name of letters, digits, `_` and `-` (cron ignores any other)",
            Self::Schedule => {
                "a cron schedule: five fields such as `*/5 2 * * mon-fri`, or a word such as `@daily`"
            }
            Self::Sysctl => "a kernel parameter such as `net.ipv4.ip_forward`",
            Self::Variable => "a name of letters, digits and `_` that does not start with a digit",
            Self::Regex => "a regular expression",
            Self::SshKey => {
                "an OpenSSH public key: its type, its base64 and an optional comment, on one line"
            }
        }
    }

    /// Checks `text` and returns its canonical form.
    pub fn admit(self, text: Arc<str>) -> Result<Arc<str>, String> {
        let canonical = match self {
            Self::Any => return Ok(text),
            Self::Path => normalize_path(&text),
            Self::Unit => name(&text, b":_.-@\\").then(|| unit(&text).into()),
            Self::SshKey => is_ssh_key(text.trim()).then(|| text.trim().into()),
            Self::Regex => match regex::Regex::new(&text) {
                Ok(_) => is_line(&text).then(|| Cow::from(&*text)),
                // The last line is the reason; those before it quote the pattern, which may be sensitive.
                Err(error) => {
                    let reason = error.to_string();
                    let reason =
                        reason.lines().last().unwrap_or_default().trim_start_matches("error: ");
                    return Err(format!("must be {}: {reason}", self.describe()));
                }
            },
            _ => self.accepts(&text).then(|| Cow::from(&*text)),
        };
        match canonical {
            Some(same) if same.len() == text.len() => Ok(text),
            Some(other) => Ok(other.into()),
            None => Err(format!("must be {}", self.describe())),
        }
    }

    fn accepts(self, text: &str) -> bool {
        match self {
            Self::Argument => !text.contains('\0'),
            Self::Line => is_line(text),
            Self::Label => is_line(text) && !text.trim().is_empty(),
            Self::Word => {
                !text.is_empty()
                    && !text.starts_with('-')
                    && !text.contains(|c: char| c.is_whitespace() || c.is_control())
            }
            Self::Field => is_line(text) && !text.contains(':'),
            Self::Target => !text.is_empty() && text.len() < PATH_MAX && !text.contains('\0'),
            // Directory services have names such as `DOMAIN\domain users` and `ops@example.com`.
            Self::User | Self::Group => {
                !text.is_empty()
                    && text.trim() == text
                    && !text.starts_with(['-', '+', '.'])
                    && !text.contains(|c: char| c.is_control() || ":,/".contains(c))
            }
            // apt reads a trailing `-` as a request to remove.
            Self::Package => {
                name(text, b"+._:-")
                    && text.starts_with(|c: char| c.is_ascii_alphanumeric())
                    && !text.ends_with('-')
            }
            Self::Version => name(text, b"+._:~^-"),
            Self::FileName => name(text, b"_.-") && !text.starts_with('.'),
            Self::CronName => name(text, b"_-"),
            Self::Schedule => is_schedule(text),
            Self::Sysctl => {
                name(text, b"_.-/:@") && text.split(['.', '/']).all(|part| !part.is_empty())
            }
            Self::Variable => name(text, b"_") && !text.starts_with(|c: char| c.is_ascii_digit()),
            Self::Any | Self::Path | Self::Unit | Self::SshKey | Self::Regex => true,
        }
    }
}

/// Linux's limit on a path, its NUL included.
pub const PATH_MAX: usize = 4096;

/// An absolute path without repeated or trailing slashes and `.` segments. `None` if it is relative, has a `..` or a
/// control character, or is too long for Linux.
pub fn normalize_path(path: &str) -> Option<Cow<'_, str>> {
    let bytes = path.as_bytes();
    if bytes.first() != Some(&b'/')
        || bytes.len() >= PATH_MAX
        || bytes.iter().fold(false, |any, byte| any | byte.is_ascii_control())
    {
        return None;
    }
    let suspect = bytes.windows(2).fold(false, |any, pair| {
        any | ((pair[0] == b'/') & ((pair[1] == b'/') | (pair[1] == b'.')))
    });
    if !suspect && !path.ends_with('/') {
        return Some(path.into());
    }
    let segments: Vec<_> =
        path.split('/').filter(|segment| !matches!(*segment, "" | ".")).collect();
    (!segments.contains(&"..")).then(|| format!("/{}", segments.join("/")).into())
}

/// Whether `path` stays under whatever folder it is joined to: it has no empty, `.` or `..` segment and no NUL.
pub fn is_relative_path(path: &str) -> bool {
    !path.contains('\0') && path.split('/').all(|segment| !matches!(segment, "" | "." | ".."))
}

fn is_line(text: &str) -> bool {
    !text.contains(['\n', '\r', '\0'])
}

fn name(text: &str, others: &[u8]) -> bool {
    (1..=240).contains(&text.len())
        && !text.starts_with('-')
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || others.contains(&b))
}

/// `nginx.service` is `nginx`; but `a.timer.service` is not the timer `a.timer`.
fn unit(name: &str) -> &str {
    const TYPES: [&str; 11] = [
        "service",
        "socket",
        "device",
        "mount",
        "automount",
        "swap",
        "target",
        "path",
        "timer",
        "slice",
        "scope",
    ];
    let typed =
        |stem: &str| stem.rsplit_once('.').is_some_and(|(_, suffix)| TYPES.contains(&suffix));
    name.strip_suffix(".service").filter(|stem| !stem.is_empty() && !typed(stem)).unwrap_or(name)
}

/// RFC 4253, section 6.6: the blob starts with the key's type, after its length.
fn is_ssh_key(line: &str) -> bool {
    let mut words = line.split_ascii_whitespace();
    let (Some(kind), Some(Ok(blob))) =
        (words.next(), words.next().map(|word| BASE64_STANDARD.decode(word)))
    else {
        return false;
    };
    is_line(line)
        && blob.starts_with(&(kind.len() as u32).to_be_bytes())
        && blob[4..].starts_with(kind.as_bytes())
}

/// As crontab(5) has it. Cron ignores a whole file for one bad schedule, and says so only in its log.
fn is_schedule(text: &str) -> bool {
    const WORDS: [&str; 8] = [
        "@reboot",
        "@yearly",
        "@annually",
        "@monthly",
        "@weekly",
        "@daily",
        "@midnight",
        "@hourly",
    ];
    const MONTHS: &[&str] =
        &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
    const DAYS: &[&str] = &["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
    let ranges = [(0..=59, &[][..]), (0..=23, &[]), (1..=31, &[]), (1..=12, MONTHS), (0..=7, DAYS)];
    let number = |text: &str| text.parse::<u8>().ok().filter(|_| !text.starts_with('+'));
    let fields: Vec<_> = text.split([' ', '\t']).filter(|field| !field.is_empty()).collect();
    let valid = |(field, (range, names)): (&&str, (std::ops::RangeInclusive<u8>, &[&str]))| {
        let value = |it: &str| {
            number(it).is_some_and(|n| range.contains(&n))
                || names.iter().any(|name| name.eq_ignore_ascii_case(it))
        };
        field.split(',').all(|item| {
            let (span, step) =
                item.split_once('/').map_or((item, None), |(span, step)| (span, Some(step)));
            let many = span == "*"
                || span.split_once('-').is_some_and(|(from, to)| value(from) && value(to));
            step.map_or(many || value(span), |step| {
                many && number(step).is_some_and(|step| step > 0)
            })
        })
    };
    WORDS.contains(&text) || (fields.len() == 5 && fields.iter().zip(ranges).all(valid))
}
