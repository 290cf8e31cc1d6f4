"""Measurements against reference recipes and peers. Run `python -m benchmarks [NAME]...`."""
