"""What similarity is, and computing it fast."""

from .base import Kernel
from .checks import check_kernel, check_mercer
from .compiled import DotProduct, Radial
from .compute.threads import use_threads
from .custom import Custom
from .density import DensityProduct, Mixture
from .gram.operator import Gram, TileGram
from .graphs import ShortestPath, WeisfeilerLehman
from .named import register_kernel
from .normalized import Normalized
from .ntk import NTK
from .precomputed import Precomputed
from .sets import Subsets
from .strings import BagOfWords, Spectrum, Subsequence
from .vector import Gaussian, Laplacian, Linear, Matern, Polynomial, Sigmoid

__all__ = [
    "NTK",
    "BagOfWords",
    "Custom",
    "DensityProduct",
    "DotProduct",
    "Gaussian",
    "Gram",
    "Kernel",
    "Laplacian",
    "Linear",
    "Matern",
    "Mixture",
    "Normalized",
    "Polynomial",
    "Precomputed",
    "Radial",
    "ShortestPath",
    "Sigmoid",
    "Spectrum",
    "Subsequence",
    "Subsets",
    "TileGram",
    "WeisfeilerLehman",
    "check_kernel",
    "check_mercer",
    "register_kernel",
    "use_threads",
]
