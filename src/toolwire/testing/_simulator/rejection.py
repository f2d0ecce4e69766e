"""How a rule rejects a request."""

from dataclasses import dataclass

from .._script import Fail


@dataclass(frozen=True)
class Rejection:
    """Why a request was rejected.

    Attributes:
        rule: The id of the rule that the request violated.
        message: The error message, with the vendor's key phrases.
        status: The HTTP status.
        code: The vendor's error code, if it sends one.
    """

    rule: str
    message: str
    status: int = 400
    code: str | None = None

    def as_failure(self) -> Fail:
        """Return the HTTP error that the client receives."""
        return Fail(self.status, self.message, code=self.code)


class RequestRejected(Exception):
    """Raised at the first rule that a request violates."""

    def __init__(self, rule: str, message: str, *, status: int = 400, code: str | None = None) -> None:
        super().__init__(message)
        self.rejection = Rejection(rule, message, status, code)


def reject_if(condition: object, rule: str, message: str, *, code: str | None = None) -> None:
    """Reject the request with status 400 if `condition` is true."""
    if condition:
        raise RequestRejected(rule, message, code=code)
