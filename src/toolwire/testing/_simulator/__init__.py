"""A simulation of the vendors' services.

It shares no code with the adapters, so that agreement between the two is evidence that both are correct.
"""

from .engine import Engine, Response, Script
from .received import Received
from .rejection import Rejection
from .server import Simulator

__all__ = ["Engine", "Received", "Rejection", "Response", "Script", "Simulator"]
