import os
import socket
import subprocess
import sys

import pytest
from fastapi.testclient import TestClient

from annotator.guard import read_logins
from annotator.server import build_app
from hotc_modal import DataError

PAGES = ["/", "/config", "/review/main.js", "/api/session", "/api/videos"]
LOGIN = ("zoë", "long: enough")


@pytest.fixture
def client(desk):
    return TestClient(build_app(desk, "ada"), base_url="http://localhost:7860")


def statuses(client, **options):
    return {client.get(page, **options).status_code for page in PAGES}


def test_only_loopback_names_and_the_page_itself_are_served(client):
    for host in ("localhost:9000", "127.0.0.1", "[::1]:7860"):
        assert statuses(client, headers={"Host": host, "Origin": f"http://{host}"}) == {200}
    for host in ("other.test", "localhost.other.test:7860", "127.0.0.1.other.test", ""):
        assert statuses(client, headers={"Host": host}) == {403}
    for origin in ("http://other.test", "http://localhost:9000", "null"):
        assert statuses(client, headers={"Origin": origin}) == {403}


def test_no_file_is_served_by_its_path(client, review_tree, project):
    frame = next(review_tree.rglob("*.jpg"))
    assert client.get("/api/picture", params={"video": str(frame.parent), "frame": 0}).status_code == 404
    for path in (f"/gradio_api/file={frame}", f"/gradio_api/file={project.path}", "/review/%2e%2e/schema.sql"):
        assert client.get(path).status_code == 404
    assert client.post("/gradio_api/upload", files={"files": b"x"}).status_code == 404
    assert client.post("/api/edit", content=bytes(2**23 + 1)).status_code == 413


def test_gradio_only_delivers_the_page_whatever_its_settings(desk, monkeypatch):
    monkeypatch.setenv("GRADIO_ROOT_PATH", "/demo")
    client = TestClient(build_app(desk, "ada"), base_url="http://localhost")
    assert client.get("/config").json()["root"] == "http://localhost"
    for path in ("/demo/gradio_api/info", "/openapi.json", "/pwa_icon/192", "/logout", "/monitoring"):
        assert client.get(path, follow_redirects=False).status_code == 404


def test_it_starts_where_gradios_shared_folder_cannot_be_used(tmp_path):
    (tmp_path / "gradio").touch()
    environment = {name: value for name, value in os.environ.items() if name != "GRADIO_TEMP_DIR"}
    start = "from annotator.server import build_app; build_app(None, 'ada')"
    subprocess.run([sys.executable, "-c", start], env=environment | {"TMPDIR": str(tmp_path)}, check=True)
    assert [path.name for path in tmp_path.iterdir()] == ["gradio"]


def test_analytics_are_off_and_the_page_may_reach_no_other_site(client):
    assert client.get("/config").json()["analytics_enabled"] is False
    assert "default-src 'self'" in client.get("/").headers["content-security-policy"]


def test_a_login_covers_every_route_and_names_the_reviewer(desk):
    client = TestClient(build_app(desk, "ada", dict([LOGIN])), base_url="http://workstation.test")
    assert statuses(client) == statuses(client, auth=("zoë", "wrong")) == {401}
    assert client.post("/api/export").status_code == 401
    assert statuses(client, auth=LOGIN) == {200}
    assert statuses(client, auth=LOGIN, headers={"Origin": "http://other.test"}) == {403}
    assert client.get("/api/session", auth=LOGIN).json()["reviewer"] == "zoë"


def test_logins_are_read_as_notepad_saves_them(tmp_path):
    (tmp_path / "logins").write_bytes("# team\r\n\r\nzoë : long: enough \r\n".encode("utf-8-sig"))
    assert read_logins(tmp_path / "logins") == dict([LOGIN])


@pytest.mark.parametrize("text", ["", "ada", "ada:secret", ":secretsecret", "ada:secretsecret\nada:secretsecret"])
def test_bad_logins_are_refused_without_showing_a_password(tmp_path, text):
    (tmp_path / "logins").write_text(text)
    with pytest.raises(DataError, match="logins") as caught:
        read_logins(tmp_path / "logins")
    assert "secret" not in str(caught.value).removeprefix(str(tmp_path))


def test_another_address_is_refused_without_logins(cli, tmp_path):
    assert "--logins" in cli("review", tmp_path / "absent", "--project", tmp_path / "p", "--host", "0.0.0.0").error


def test_a_port_in_use_gets_one_line(cli, review_tree, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = cli("review", review_tree, "--project", tmp_path / "p", "--port", taken.getsockname()[1])
    assert "another --port" in outcome.error


def test_an_account_without_a_name_is_asked_for_one(cli, review_tree, tmp_path, monkeypatch):
    monkeypatch.setattr("getpass.getuser", lambda: {}["uid"])
    assert "add --reviewer" in cli("review", review_tree, "--project", tmp_path / "p").error
