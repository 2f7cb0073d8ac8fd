#!/bin/sh
# Cargo's RUSTC_WORKSPACE_WRAPPER for a fuzzing build. Only Rivet's own crates get coverage counters
# and checks, so the dependencies of an ordinary release build are used as they are.
case " $* " in
  # No target fuzzes these, and libFuzzer reads every counter after each input.
  *" --crate-name rivet_registry "* | *" --crate-name rivet_testkit "*) exec "$@" -Copt-level=0 ;;
  # Of these, only the reading of configuration is run.
  *" --crate-name rivet_agent "* | *" --crate-name rivet_assets "* | \
    *" --crate-name rivet_server "*) level=0 ;;
  *" --crate-name rivet_"*) level=1 ;;
  *) exec "$@" ;;
esac
exec "$@" -Copt-level="$level" -Cdebug-assertions -Coverflow-checks -Cpasses=sancov-module \
  -Cllvm-args=-sanitizer-coverage-level=3 \
  -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
  -Cllvm-args=-sanitizer-coverage-pc-table \
  -Cllvm-args=-sanitizer-coverage-trace-compares
