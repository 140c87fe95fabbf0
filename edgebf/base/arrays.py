"""The array types that signatures use."""

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]
Phasors = NDArray[np.complex128]
