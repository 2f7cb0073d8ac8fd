//! Rivet's development tasks, run as `cargo xtask TASK`.

mod bench;
mod ci;
mod demo;
mod dist;
mod fuzz;
mod needs;
mod process;
mod test;
mod workspace;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Rivet's development tasks")]
enum Task {
    /// Show the real server and agent at work, in a scratch folder
    Demo(demo::Options),
    /// Build the binaries and run the tests
    Test(test::Options),
    /// Check formatting, lints, dependencies and scripts
    Ci(ci::Options),
    /// Measure release builds beside Puppet and CFEngine
    Bench(bench::Options),
    /// Fuzz the parsers and decoders with libFuzzer
    Fuzz(fuzz::Options),
    /// Write Debian packages and a tarball to target/dist
    Dist(dist::Options),
    /// Install what `test --full` needs, and print its environment for a shell to `eval`
    Env(test::Samples),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Demo(options) => demo::run(&options),
        Task::Test(options) => test::run(&options),
        Task::Ci(options) => ci::run(&options),
        Task::Bench(options) => bench::run(&options),
        Task::Fuzz(options) => fuzz::run(&options),
        Task::Dist(options) => dist::run(&options),
        Task::Env(samples) => test::print_environment(&samples),
    }
}
