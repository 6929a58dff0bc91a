"""Dense linear algebra that several solvers share."""
