"""Other people's solvers, each on its best input, behind our interface."""
