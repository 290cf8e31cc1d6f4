"""Questions asked of data and models: leakage, drift, weak segments, explanations."""
