"""Splits, metrics, intervals and operating points."""
