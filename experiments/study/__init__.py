"""Study files, and the trials that they ask for."""
