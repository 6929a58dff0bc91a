"""Gram operators: a kernel bound to data."""
