//! `link`: a symbolic link.

use std::path::Path;

use rivet_catalog::spec::{Ensure, Link};

use crate::failure::Result;
use crate::host::{Host, Kind};
use crate::plan::{Files, Plan};

impl Files for Link<'_> {
    fn subject(&self) -> &str {
        self.path
    }

    fn plan(&self, host: &Host<'_>, plan: &mut Plan) -> Result<()> {
        let path = Path::new(self.path);
        let Some(target) = self.target.filter(|_| self.ensure != Ensure::Absent) else {
            return plan.absent(host, path, Kind::Link, self.force);
        };
        let access = host.access(self.owner, self.group, None)?;
        let found = host.look_to_create(path, Kind::Link)?;
        plan.link_over(host, path, target.as_ref(), access, found.as_ref(), self.force)
    }
}
