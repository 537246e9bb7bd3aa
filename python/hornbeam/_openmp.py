"""Loads the extension with an OpenMP runtime that shares the cores and survives a fork.

A runtime reads its settings once, as it starts. By default, libgomp's threads spin for milliseconds
at each barrier, which stalls two jobs that share the cores. And scikit-learn turns off the handler
without which LLVM's runtime hangs in a forked child.
"""

import importlib
import os

_settings = {"KMP_INIT_AT_FORK": "TRUE"}
if not {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & os.environ.keys():
    _settings["GOMP_SPINCOUNT"] = "4000"
_before = {name: os.environ[name] for name in _settings if name in os.environ}
os.environ.update(_settings)
try:
    # The first call also prepares for forks, which another user of the runtime may need at once.
    importlib.import_module("hornbeam._native").openmp_thread_limit()
finally:
    for _name in _settings:
        del os.environ[_name]
    os.environ.update(_before)
