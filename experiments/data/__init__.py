"""Data sets: files, the catalogue and generators."""
