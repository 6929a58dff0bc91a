"""Pictures. Each function draws on the given matplotlib axes, or new ones, and returns them."""

from .comparison import plot_gap, plot_heatmap, plot_profile, plot_times
from .convergence import plot_convergence
from .gram import plot_gram, plot_spectrum
from .lift import plot_lift
from .models import plot_boundary, plot_grid, plot_tube
from .scaling import plot_scaling

__all__ = [
    "plot_boundary",
    "plot_convergence",
    "plot_gap",
    "plot_gram",
    "plot_grid",
    "plot_heatmap",
    "plot_lift",
    "plot_profile",
    "plot_scaling",
    "plot_spectrum",
    "plot_times",
    "plot_tube",
]
