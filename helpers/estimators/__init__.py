"""scikit-learn estimators, and nothing else."""
