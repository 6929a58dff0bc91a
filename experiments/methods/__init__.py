"""What a study can compare: solvers, approximations and scikit-learn's estimators."""
