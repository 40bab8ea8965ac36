import pytest


@pytest.fixture(params=["small", "large"])
def either_parser(request, monkeypatch):
    """Arrow parses large, tidy files. With "large", every file counts as large."""
    if request.param == "large":
        monkeypatch.setattr("gpuomics.io.text.columns._LARGE_BYTES", 0)
