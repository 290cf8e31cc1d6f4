"""Plots, tables, computed sentences and the HTML report."""
