//! `rivet-server token`: join tokens, of which the registry keeps only the public half.

use std::num::NonZeroU32;
use std::time::Duration;

use clap::Subcommand;
use rivet_config::Error;
use rivet_identity::store::{NodeStore, TokenRecord};
use rivet_identity::{Claims, UnixTime};
use rivet_protocol::JoinToken;
use rivet_registry::{TokenUses, timestamp};
use rivet_server::open_registry;
use serde_json::{Value, json};

use super::{block_on, unavailable};
use crate::cli::ConfigOption;
use crate::output;
use crate::text::{counted, relative, table};

const LONGEST_TTL: Duration = Duration::from_secs(3653 * 86_400);

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Make a join token and print it. It cannot be shown again
    Create(CreateArgs),
    /// List the tokens that `create` has made
    List(Common),
    /// Stop a token from enrolling. The nodes that it has enrolled stay
    Revoke(RevokeArgs),
}

#[derive(clap::Args)]
pub(crate) struct Common {
    #[command(flatten)]
    config: ConfigOption,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub(crate) struct CreateArgs {
    #[command(flatten)]
    common: Common,
    /// The join-token verifier that takes it, if there are several
    #[arg(long, value_name = "NAME")]
    verifier: Option<String>,
    /// The ID of the one node that it enrols
    #[arg(long, value_name = "ID", value_parser = workload_id)]
    workload_id: Option<String>,
    /// Text for its nodes' `trusted.claims.extensions`; may be repeated
    #[arg(long = "claim", value_name = "KEY=VALUE", value_parser = claim)]
    claims: Vec<(String, String)>,
    /// How long it enrols for
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = ttl)]
    ttl: Duration,
    /// How many nodes it enrols
    #[arg(long, value_name = "COUNT", default_value = "1")]
    uses: NonZeroU32,
}

#[derive(clap::Args)]
pub(crate) struct RevokeArgs {
    /// The token's name in `token list`, or the token itself
    name: String,
    #[command(flatten)]
    common: Common,
}

pub(crate) fn run(command: &Command) -> Result<(), Error> {
    block_on(async {
        match command {
            Command::Create(args) => create(args).await,
            Command::List(args) => list(args).await,
            Command::Revoke(args) => revoke(args).await,
        }
    })
}

async fn create(args: &CreateArgs) -> Result<(), Error> {
    let (config, max_uses) = (&args.common.config.path, args.uses.get());
    if args.workload_id.is_some() && max_uses > 1 {
        return Err(Error::new("a token with `--workload-id` enrols one node")
            .help("leave out `--workload-id` or `--uses`"));
    }
    let claims = claims(&args.claims)?;
    let verifier = rivet_server::join_token_verifier(config, args.verifier.as_deref())?;
    let secret = JoinToken::generate();
    let key = secret.public_key();
    let expiry = Duration::from_secs(UnixTime::now().as_secs()) + args.ttl;
    let token = TokenRecord {
        key,
        name: key.name(),
        verifier,
        workload_id: args.workload_id.clone(),
        claims,
        created_by: None,
        expires_at: Some(UnixTime::since_unix_epoch(expiry)),
        max_uses,
        revoked: false,
    };
    open_registry(config)?.create_token(token.clone()).await.map_err(unavailable)?;
    if args.common.json {
        let mut json = to_json(&TokenUses { token, uses: 0 });
        json["token"] = secret.expose().into();
        return output::json(&json);
    }
    output::status(format_args!(
        "Made {}, which enrols {} through the verifier {} within {}.",
        token.name,
        counted(max_uses as usize, "node"),
        token.verifier,
        humantime::format_duration(args.ttl),
    ));
    output::print(secret.expose())
}

async fn list(args: &Common) -> Result<(), Error> {
    let tokens = open_registry(&args.config.path)?.tokens().await.map_err(unavailable)?;
    if args.json {
        return output::json(&json!({"tokens": tokens.iter().map(to_json).collect::<Vec<_>>()}));
    }
    if tokens.is_empty() {
        output::status("No token has been made.");
        return Ok(());
    }
    let headings =
        ["NAME", "VERIFIER", "STATUS", "USES", "EXPIRES", "WORKLOAD ID"].map(String::from);
    let rows = tokens.iter().map(|listed @ TokenUses { token, uses }| {
        [
            token.name.clone(),
            token.verifier.clone(),
            status(listed).into(),
            format!("{uses}/{}", token.max_uses),
            token.expires_at.and_then(timestamp).map_or("never".into(), relative),
            token.workload_id.clone().unwrap_or_default(),
        ]
    });
    output::print(table([headings].into_iter().chain(rows)))
}

async fn revoke(RevokeArgs { name, common }: &RevokeArgs) -> Result<(), Error> {
    let registry = open_registry(&common.config.path)?;
    // Whoever finds a leaked token has the token, and not its name.
    for name in [name.trim().to_owned(), JoinToken::new(name).public_key().name()] {
        if registry.revoke_token(&name).await.map_err(unavailable)? {
            return match common.json {
                true => output::json(&json!({"name": name, "status": "revoked"})),
                false => output::print(format_args!("{name} is revoked. Its nodes stay enrolled.")),
            };
        }
    }
    Err(Error::new("there is no such token").help(
        "`rivet-server token list` shows the names; a manifest's token is revoked by removing it",
    ))
}

fn status(TokenUses { token, uses }: &TokenUses) -> &'static str {
    if token.revoked {
        "revoked"
    } else if *uses >= token.max_uses {
        "used"
    } else if token.expires_at.is_some_and(|end| end <= UnixTime::now()) {
        "expired"
    } else {
        "active"
    }
}

fn to_json(listed @ TokenUses { token, uses }: &TokenUses) -> Value {
    json!({
        "name": token.name,
        "verifier": token.verifier,
        "status": status(listed),
        "uses": uses,
        "max_uses": token.max_uses,
        "expires_at": token.expires_at.and_then(timestamp),
        "workload_id": token.workload_id,
        "claims": token.claims,
    })
}

fn claims(pairs: &[(String, String)]) -> Result<Claims, Error> {
    let mut claims = Claims::new();
    for (key, value) in pairs {
        if claims.insert(key.clone(), value.as_str().into()).is_some() {
            return Err(Error::new(format!("the claim `{key}` is given twice")));
        }
    }
    rivet_identity::attest::check_token_claims(&claims).map_err(Error::new)?;
    Ok(claims)
}

fn claim(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.into(), value.into())).ok_or("write KEY=VALUE, such as role=web")
}

fn workload_id(text: &str) -> Result<String, String> {
    rivet_identity::attest::check_workload_id(text).map(|()| text.into()).map_err(String::from)
}

fn ttl(text: &str) -> Result<Duration, String> {
    let ttl = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let is_sound = ttl.as_secs() > 0 && ttl <= LONGEST_TTL;
    is_sound.then_some(ttl).ok_or_else(|| "the least is 1s, and the most 10 years".into())
}
