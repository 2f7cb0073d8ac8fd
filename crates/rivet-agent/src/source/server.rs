//! Server mode: the service compiles, from this host's facts and its verified identity.

use std::cell::RefCell;
use std::rc::Rc;

use rivet_catalog::Catalog;
use rivet_protocol::{CatalogAnswer, CompileRequest, CompileResponse};

use super::{CatalogSource, Obtained, keep, prune};
use crate::assets::{self, Cache, Grant};
use crate::config::ServerConfig;
use crate::credential::AuthenticationConfig;
use crate::facts::{self, Facts};
use crate::reporting::{self, Contact};
use crate::retry::Retry;
use crate::service::Service;
use crate::{Config, Error, Origin, RunReport, Session, attestation};

pub(super) struct ServerSource<'a> {
    pub(super) config: &'a Config,
    pub(super) server: &'a ServerConfig,
    pub(super) authentication: &'a AuthenticationConfig,
    /// Kept for the report, which then needs no second credential.
    pub(super) contact: RefCell<Option<Rc<Contact>>>,
}

impl CatalogSource for ServerSource<'_> {
    fn obtain(&self, session: &Session<'_>) -> Result<Obtained, Error> {
        let cache = Cache::of(session.state()?);
        let facts = facts::gather_until(self.config.facts_dir.as_deref(), session.stop())?;
        let is_attested = matches!(self.authentication, AuthenticationConfig::Attested(_));
        let (catalog, origin) = session.online(async {
            match self.check_in(session, &cache, &facts).await {
                // The service restarted, or this is another replica. Nothing has changed yet.
                Err(error) if error.is_unknown_ticket() => {
                    self.check_in(session, &cache, &facts).await
                }
                // The node CA or the verifier has changed since the certificate was issued.
                Err(error)
                    if error.is_unauthenticated()
                        && is_attested
                        && attestation::discard_certificate(session)? =>
                {
                    self.check_in(session, &cache, &facts).await
                }
                result => result,
            }
        })?;
        let environment = self.config.environment.clone();
        Ok(Obtained { catalog, assets: cache.into(), environment, origin })
    }

    fn report(&self, session: &Session<'_>, outcome: Result<&RunReport, &Error>) {
        // A host whose runs are held is silent, and `node list --stale` shows it.
        if !matches!(outcome, Err(Error::Disabled(_))) {
            let (contact, environment) = (self.contact.take(), &self.config.environment);
            reporting::deliver(
                session,
                self.server.url(),
                contact.as_deref(),
                environment,
                outcome,
            );
        }
    }
}

impl ServerSource<'_> {
    async fn check_in(
        &self,
        session: &Session<'_>,
        cache: &Cache,
        facts: &Facts,
    ) -> Result<(Catalog, Origin), Error> {
        let known = self.known(session, cache)?;
        let retry = Retry::start(session.observer());
        let service = Service::new(self.server, self.authentication, session, retry).await?;
        let target_identity = facts.get("target").and_then(|target| target["identity"].as_str());
        let contact =
            Rc::new(Contact { service, target_identity: target_identity.map(Into::into) });
        self.contact.replace(Some(Rc::clone(&contact)));
        let service = &contact.service;
        let environment = self.config.environment.clone();
        let request = CompileRequest {
            environment,
            facts,
            known_digest: known.as_ref().map(Catalog::digest),
        };
        let body = service.compile(&request, retry).await?;

        match serde_json::from_slice(&body).map_err(|error| service.garbled(&error))? {
            CompileResponse::Unchanged(answer) => {
                let unasked =
                    || service.bad_answer("it confirms a catalog that this host does not hold");
                let origin = Origin::Server { release: answer.release, unchanged: true };
                Ok((known.ok_or_else(unasked)?, origin))
            }
            CompileResponse::Catalog(CatalogAnswer { catalog, delivery }) => {
                drop(known);
                let catalog = Catalog::from_json(catalog.get().as_bytes())
                    .map_err(|error| service.bad_answer(error))?;
                // Before as well as after, so that downloads which keep failing cannot pile up.
                prune(session, cache, &catalog)?;
                let missing = cache.missing(assets::wanted(&catalog));
                let grant = Grant { service, ticket: &delivery.ticket };
                assets::download(cache, missing, &delivery.assets, Some(grant), session.observer())
                    .await?;
                keep(session, &self.config.slot(), delivery.release, &catalog)?;
                prune(session, cache, &catalog)?;
                Ok((catalog, Origin::Server { release: delivery.release, unchanged: false }))
            }
        }
    }

    /// The saved catalog, if it could be applied as it is: an unchanged answer brings no assets.
    fn known(&self, session: &Session<'_>, cache: &Cache) -> Result<Option<Catalog>, Error> {
        let saved = session.state()?.catalogs().load(&self.config.slot()).unwrap_or_else(|error| {
            session.warn(format_args!("{error}; asking for the catalog again"));
            None
        });
        let whole = |catalog: &Catalog| cache.missing(assets::wanted(catalog)).is_empty();
        Ok(saved.map(|saved| saved.catalog).filter(whole))
    }
}
