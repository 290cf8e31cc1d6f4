"""scikit-learn estimators, and the searches that tune them."""
