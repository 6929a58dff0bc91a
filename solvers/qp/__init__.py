"""Interior-point solvers on cvxopt: the dual, cubic in M, and the primal, cubic in D."""
