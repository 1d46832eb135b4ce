"""Forks the warm process without Python's fork hooks, where it is known what those would do.

The standard library's hooks renew locks and forget threads, of which this process has none, and
touch eighty pages in doing so.
"""

import ctypes
import os
import random
import sys

# It keeps the interpreter's lock, which the fork then holds too.
_fork = ctypes.PyDLL(None, use_errno=True).fork
_DEBIANS_SITECUSTOMIZE = f"{os.path.dirname(os.__file__)}/sitecustomize.py"


def bare_fork() -> int:
    pid: int = _fork()
    if pid == 0:
        random.seed()
    elif pid < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return pid


def has_foreign_modules() -> bool:
    """Ask before the SDK is imported. A tracer that starts with Python may have hooks."""
    packages = {name.partition(".")[0] for name in sys.modules} - sys.stdlib_module_names
    # Debian puts one beside the standard library. All that it does is import another module.
    if getattr(sys.modules.get("sitecustomize"), "__file__", None) == _DEBIANS_SITECUSTOMIZE:
        packages.remove("sitecustomize")
    return any(not name.startswith(("_", "tradewind")) for name in packages)
