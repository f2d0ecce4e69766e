import os

import pytest
from native_support import server  # noqa: F401  (a fixture)


@pytest.fixture(autouse=True)
def isolate_cloud_environment(monkeypatch, tmp_path):
    """Hide the developer's cloud configuration, and disable the lookup of metadata servers."""
    for name in list(os.environ):
        if name.startswith(("GOOGLE_", "GEMINI_", "GCLOUD_", "CLOUDSDK_", "AWS_")):
            monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG", "CLOUDSDK_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
