"""What a study can compare beside solvers: methods whose model is no kernel expansion."""
