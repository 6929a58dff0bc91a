"""Solvers that settle for an approximation of the kernel."""
