"""What a study can compare: solvers, baselines and scikit-learn's estimators."""
