"""Servers, proxies and mounts for the tests and the benchmark. Everything listens on loopback."""
