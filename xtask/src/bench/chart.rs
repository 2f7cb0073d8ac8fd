//! The README's chart. Subjects run in processes of their own, so they pass their figures on in a
//! file, one to a line.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::support::table::{ratio, time};

/// The size of the fleet site that the chart shows.
pub(super) const RESOURCES: usize = 1000;
/// Names the file of figures, if a chart is wanted.
const FIGURES: &str = "RIVET_BENCH_FIGURES";

const WIDTH: usize = 760;
const MARGIN: usize = 24;
const LINE: usize = 24;
/// Where bars start, and the length of a panel's longest.
const BARS: (usize, usize) = (136, 400);
/// It brings its own background, since a page's theme need not be the system's.
const STYLE: &str = "text { font: 14px system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif; fill: #1f2328 }
.card { fill: #fff; stroke: #d1d9e0 }
.heading { font-weight: bold }
.title { font-size: 17px; font-weight: bold }
.note { fill: #59636e; font-weight: normal }
.peer { fill: #9aa4af }
.rivet { fill: #0969da; font-weight: bold }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc }
  .card { fill: #0d1117; stroke: #3d444d }
  .note { fill: #9198a1 }
  .peer { fill: #656c76 }
  .rivet { fill: #4493f8 }
}";

/// A panel of the chart.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Work {
    NewHost,
    Unchanged,
    NothingToDo,
    FirstRun,
}

/// Each panel's heading, and what its bars measure.
const PANELS: [(Work, &str, &str); 4] = [
    (Work::NewHost, "A catalog for a new host", "the service's CPU"),
    (Work::Unchanged, "An unchanged check-in", "the service's CPU"),
    (Work::NothingToDo, "A run with nothing to do", "elapsed time"),
    (Work::FirstRun, "A first run", "elapsed time"),
];

#[derive(Serialize, Deserialize)]
struct Bar {
    work: Work,
    tool: String,
    time: Duration,
}

/// Passes a figure on, if a chart is wanted and shows this size. Rivet's must come before its peers'.
pub(super) fn note(work: Work, resources: usize, tool: &str, time: Duration) -> Result<()> {
    if let Some(figures) = std::env::var_os(FIGURES).filter(|_| resources == RESOURCES) {
        let bar = serde_json::to_string(&Bar { work, tool: tool.into(), time })?;
        writeln!(File::options().append(true).open(figures)?, "{bar}")?;
    }
    Ok(())
}

/// A chart that waits for its figures.
pub(super) struct Chart {
    path: PathBuf,
    figures: NamedTempFile,
}

impl Chart {
    pub(super) fn new(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path)?;
        let can_be_made = path.parent().is_some_and(Path::is_dir) && !path.is_dir();
        ensure!(can_be_made, "{} is not a file in a folder that exists", path.display());
        Ok(Self { path, figures: NamedTempFile::new()? })
    }

    /// The environment variable that a subject's process needs.
    pub(super) fn variable(&self) -> (&str, &Path) {
        (FIGURES, self.figures.path())
    }

    /// Writes the chart, if every panel has its figures by now.
    pub(super) fn draw_if_complete(&self) -> Result<()> {
        let figures = fs::read_to_string(self.figures.path())?;
        let bars = figures.lines().map(serde_json::from_str).collect::<Result<Vec<_>, _>>()?;
        Ok(draw(&bars).map_or(Ok(()), |svg| fs::write(&self.path, svg))?)
    }
}

fn draw(bars: &[Bar]) -> Option<String> {
    let title = "Rivet beside its peers at 1,000 resources";
    let mut y = MARGIN + 14;
    let mut shapes = vec![format!(
        r#"<text class="title" x="{MARGIN}" y="{y}">{title}<tspan class="note" dx="10" style="font-size: 14px">shorter is better</tspan></text>"#
    )];
    for (work, heading, measure) in PANELS {
        let bars: Vec<_> = bars.iter().filter(|bar| bar.work == work).collect();
        let (rivet, longest) = (bars.first()?.time, bars.iter().map(|bar| bar.time).max()?);
        y += LINE + 14;
        shapes.push(format!(
            r#"<text class="heading" x="{MARGIN}" y="{y}">{heading}<tspan class="note" dx="10">{measure}</tspan></text>"#
        ));
        for (position, bar) in bars.into_iter().enumerate() {
            y += LINE;
            // The least length keeps a bar from vanishing.
            let length = (bar.time.div_duration_f64(longest) * BARS.1 as f64).max(1.0);
            let (class, label) = match position {
                0 => ("rivet", format!(r#"<tspan class="rivet">{}</tspan>"#, time(bar.time))),
                _ => {
                    let (time, ratio) = (time(bar.time), ratio(bar.time, rivet));
                    (
                        "peer",
                        format!(r#"{time}<tspan class="rivet" dx="10">{ratio} Rivet's</tspan>"#),
                    )
                }
            };
            let (x, top, end) = (BARS.0, y - 13, BARS.0 as f64 + length + 8.0);
            shapes.extend([
                format!(r#"<text x="{MARGIN}" y="{y}">{}</text>"#, bar.tool),
                format!(
                    r#"<rect class="{class}" x="{x}" y="{top}" width="{length:.1}" height="16"/>"#
                ),
                format!(r#"<text x="{end:.1}" y="{y}">{label}</text>"#),
            ]);
        }
    }
    let (height, shapes) = (y + MARGIN, shapes.join("\n"));
    Some(format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img">
<title>{title}</title>
<style>
{STYLE}
</style>
<rect class="card" x="0.5" y="0.5" width="{}" height="{}" rx="8"/>
{shapes}
</svg>
"#,
        WIDTH - 1,
        height - 1
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chart_waits_for_every_panel_and_draws_to_scale() {
        let bar = |work, tool: &str, millis| Bar {
            work,
            tool: tool.into(),
            time: Duration::from_millis(millis),
        };
        let panel = |(work, _, _)| [bar(work, "ours", 20), bar(work, "theirs", 80)];
        let bars = PANELS.map(panel).into_iter().flatten().collect::<Vec<_>>();
        assert_eq!(draw(&bars[..6]), None);
        let svg = draw(&bars).unwrap();
        for part in [r#"width="100.0""#, r#"width="400.0""#, ">4.00× Rivet's<"] {
            assert_eq!(svg.matches(part).count(), 4, "{part} in {svg}");
        }
    }
}
