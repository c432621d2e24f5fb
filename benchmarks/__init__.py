"""Measurements of the running product, over HTTP. `docs/benchmarks.md` has the commands and figures."""
