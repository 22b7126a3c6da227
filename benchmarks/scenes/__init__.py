"""Scenes on the real engine. The benchmarks run them at length, and the tests run a seeded share."""
