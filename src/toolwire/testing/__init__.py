"""Test an application or an adapter against scripted models or recordings, with no request to a vendor."""

# Pytest loads the plugin from this package in every project, so nothing is imported before it is used.
lazy from ._cassettes.cassette import Cassette, use_cassette
lazy from ._cassettes.errors import CassetteError
lazy from ._conformance import Conformance, ConformanceError
lazy from ._guard import forbid_real_requests
lazy from ._script import Call, Cut, Drop, Fail, Raw, Slow, Step, Turn
lazy from ._scripted import ScriptedModel
lazy from ._simulator import Received, Rejection, Response, Script, Simulator

__all__ = [
    "Call",
    "Cassette",
    "CassetteError",
    "Conformance",
    "ConformanceError",
    "Cut",
    "Drop",
    "Fail",
    "Raw",
    "Received",
    "Rejection",
    "Response",
    "Script",
    "ScriptedModel",
    "Simulator",
    "Slow",
    "Step",
    "Turn",
    "forbid_real_requests",
    "use_cassette",
]
