//! Telling the service how a run went. Nothing here can fail the run.

mod wire;

use std::time::Duration;

use jiff::Timestamp;
use rivet_catalog::Environment;
use rivet_protocol::ReportRequest;

use crate::retry::Retry;
use crate::service::Service;
use crate::state::{Letter, Outbox};
use crate::{Error, RunReport, Session};

/// For all that is sent after one run. What is left waits for the next.
const PATIENCE: Duration = Duration::from_secs(5);

/// The service as this run reached it.
pub(crate) struct Contact {
    pub(crate) service: Service,
    pub(crate) target_identity: Option<String>,
}

/// Sends the reports that are waiting and then this run's, or keeps it. A service that gave this
/// run no answer is not tried again.
pub(crate) fn deliver(
    session: &Session<'_>,
    url: &str,
    contact: Option<&Contact>,
    environment: &Environment,
    outcome: Result<&RunReport, &Error>,
) {
    let Ok(outbox) = session.state().map(|state| state.outbox()) else { return };
    let wanted = contact.and_then(|contact| contact.service.takes_reports());
    if wanted == Some(false) {
        return outbox.numbers().into_iter().for_each(|number| drop(outbox.remove(number)));
    }
    let report = wire::report(environment, outcome);
    let letter = Letter { url: url.to_owned(), finished_at: Timestamp::now(), report };
    if let Some(contact) = contact.filter(|_| wanted.is_some()) {
        match session.online(contact.send_all(session, &outbox, &letter)) {
            Ok(()) => return,
            Err(Error::Interrupted) => {}
            Err(error) => session.warn(format_args!("the report is kept for later: {error}")),
        }
    }
    if let Err(error) = outbox.add(&letter) {
        session.warn(format_args!("the report cannot be kept for later: {error}"));
    }
}

impl Contact {
    /// In order, since the service takes the last to arrive as the host's present state.
    async fn send_all(
        &self,
        session: &Session<'_>,
        outbox: &Outbox,
        latest: &Letter,
    ) -> Result<(), Error> {
        let retry = Retry::within(PATIENCE, &());
        for number in outbox.numbers() {
            if let Some(letter) = outbox.read(number).filter(|letter| letter.url == latest.url) {
                self.send(session, &letter, retry).await?;
            }
            if let Err(error) = outbox.remove(number) {
                session.warn(format_args!("a report that was sent cannot be removed: {error}"));
            }
        }
        self.send(session, latest, retry).await
    }

    /// A report that will never be taken counts as sent, or it would hold up all the others.
    async fn send(
        &self,
        session: &Session<'_>,
        letter: &Letter,
        retry: Retry<'_>,
    ) -> Result<(), Error> {
        let age = Timestamp::now().duration_since(letter.finished_at).as_secs();
        let request = ReportRequest {
            report: &letter.report,
            age_secs: age.try_into().unwrap_or(0),
            target_identity: self.target_identity.clone(),
        };
        match self.service.report(&request, retry).await {
            Err(Error::Refused(refusal))
                if matches!(refusal.status.as_u16(), 400 | 403 | 404 | 413) =>
            {
                session.warn(format_args!("a report is dropped: {refusal}"));
                Ok(())
            }
            result => result,
        }
    }
}
