import ssl
from unittest.mock import patch

import pytest
import trustme

from toolwire._providers import registry


@pytest.fixture
def tls_context(tmp_path, monkeypatch):
    """A server context for 127.0.0.1, whose CA is named in SSL_CERT_FILE."""
    ca = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    ca.issue_cert("127.0.0.1").configure_cert(context)
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    return context


@pytest.fixture(autouse=True)
def restore_provider_registry():
    with patch.dict(registry._registered()):
        yield
