"""The primal in scaled coordinates, for raw columns whose dual float64 cannot hold."""
