"""Which clades of a single-cell tumour tree to believe: the Bi-partition Function for DendroPy."""

from .annotate import annotate
from .errors import InputError, Unfinished
from .evidence import ReadModel
from .genotypes import Genotypes
from .io.any_tree import read_tree
from .io.hdf5 import load
from .io.matrix import read_genotypes
from .score import score
from .settings import Settings
from .simulate import Simulation, simulate
from .support import Support
from .version import __version__

__all__ = [
    "Genotypes",
    "InputError",
    "ReadModel",
    "Settings",
    "Simulation",
    "Support",
    "Unfinished",
    "__version__",
    "annotate",
    "load",
    "read_genotypes",
    "read_tree",
    "score",
    "simulate",
]
