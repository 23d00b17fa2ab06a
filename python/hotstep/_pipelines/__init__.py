"""Builds and runs named pipelines for `hotstep pipeline`."""
