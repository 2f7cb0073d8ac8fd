//! `file`: a regular file, with its content, owner and mode.

use std::path::Path;

use rivet_catalog::Asset;
use rivet_catalog::spec::{Ensure, File};

use crate::failure::Result;
use crate::host::{Content, Host, Kind};
use crate::plan::{Files, Plan, WantedFile};

impl Files for File<'_> {
    fn subject(&self) -> &str {
        self.path
    }

    fn plan(&self, host: &Host<'_>, plan: &mut Plan) -> Result<()> {
        let path = Path::new(self.path);
        if self.ensure == Ensure::Absent {
            return plan.absent(host, path, Kind::File, false);
        }
        let text = self.content.map(|text| Content::Bytes(text.as_bytes().into()));
        let wanted = WantedFile {
            access: host.access(self.owner, self.group, self.mode)?,
            replace: self.replace,
            sensitive: host.is_sensitive(),
            validate: self.validate.as_deref().unwrap_or_default(),
            ..WantedFile::new(path, text.or_else(|| self.source.and_then(asset_content)))
        };
        plan.file(host, &wanted)
    }
}

/// The content of an asset that is one file.
pub(super) fn asset_content(asset: &Asset) -> Option<Content<'static>> {
    Some(Content::Asset { digest: asset.digest()?, size: asset.blobs().next().map(|it| it.size) })
}
