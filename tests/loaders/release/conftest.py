import socket
import threading

import pytest

from tests.loaders.release.stand_in_hub import StandInHub


@pytest.fixture
def load_dataset(tmp_path, monkeypatch):
    """Plain `datasets.load_dataset`, kept off the network and out of the user's cache."""
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    return lambda folder: datasets.load_dataset(str(folder), cache_dir=str(tmp_path / "datasets"))


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A local server in place of the Hub. Nothing else can be reached, and no real token is read."""
    from huggingface_hub import constants

    server = StandInHub()
    endpoint = "http://{}:{}".format(*server.server_address)
    settings = {
        "ENDPOINT": endpoint,
        "HUGGINGFACE_CO_URL_TEMPLATE": endpoint + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "hub-cache"),
        "HF_TOKEN_PATH": str(tmp_path / "no-token"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_TELEMETRY": True,
        "HF_HUB_DISABLE_XET": True,
    }
    for name, value in settings.items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", endpoint)
    monkeypatch.setenv("HF_TOKEN", server.token)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    look_up = socket.getaddrinfo

    def only_the_stand_in(host, port, *rest, **options):
        assert (host, port) == server.server_address
        return look_up(host, port, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_the_stand_in)
    monkeypatch.chdir(tmp_path)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
