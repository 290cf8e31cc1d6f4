"""The machinery behind the Holdout Studies notebooks."""
