"""Offline work on logs: labels, metrics, a certified threshold and the report.

The names in `__all__` are the public API. Each loads on first use, so that a web app which only
records feedback does not pay for pandas.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
