"""What similarity is, and computing it fast."""

from .base import Kernel
from .checks import check_kernel, check_mercer
from .compute.threads import use_threads
from .custom import Custom
from .density import DensityProduct, Mixture
from .gram.operator import Gram, TileGram
from .graphs import ShortestPath, WeisfeilerLehman
from .named import register_kernel
from .normalized import Normalized
from .precomputed import Precomputed
from .sets import Subsets
from .strings import BagOfWords, Spectrum, Subsequence
from .vector import Gaussian, Laplacian, Linear, Polynomial, Sigmoid

__all__ = [
    "BagOfWords",
    "Custom",
    "DensityProduct",
    "Gaussian",
    "Gram",
    "Kernel",
    "Laplacian",
    "Linear",
    "Mixture",
    "Normalized",
    "Polynomial",
    "Precomputed",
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
