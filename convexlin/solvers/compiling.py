"""How the solvers' loops are compiled: once, cached on disk, and free of the GIL."""

from typing import Any

import numba

# Sums may be reordered, which lets them vectorise; NaN and infinity keep their meaning.
kernel: Any = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})
# For sums whose order is what keeps small results accurate.
ordered: Any = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
inlined: Any = numba.njit(cache=True, error_model="numpy", fastmath={"contract"}, forceinline=True)
