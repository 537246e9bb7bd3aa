"""Loads the extension with an OpenMP runtime whose idle threads soon sleep.

By default, libgomp's threads spin for milliseconds at each barrier, which stalls two jobs that
share the cores. It reads its settings once, as it loads.
"""

import importlib
import os

_ours_to_set = not {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & os.environ.keys()
if _ours_to_set:
    os.environ["GOMP_SPINCOUNT"] = "4000"
try:
    # The first call also prepares for forks, which another user of the runtime may need at once.
    importlib.import_module("hornbeam._native").openmp_thread_limit()
finally:
    if _ours_to_set:
        del os.environ["GOMP_SPINCOUNT"]
