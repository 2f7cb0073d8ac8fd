//! Real agents and replicas, on PostgreSQL and MinIO, under a seeded series of faults.
//!
//! The [`plan`] lists the faults. The [`storm`] starts runs on its [`member`] hosts, catches each
//! at a [`moment`], and strikes it or the [`cluster`]. The [`checks`] judge each run, and the
//! [`calm`] judges what is left. `docs/reliability.md` says how to run it for longer.

mod calm;
mod checks;
mod cluster;
mod cuts;
mod disk;
mod full;
mod member;
mod moment;
mod plan;
mod replica;
mod sandbox;
mod site;
mod storm;
mod tally;
mod transcript;
