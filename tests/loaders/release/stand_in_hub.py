"""As much of the Hub's HTTP interface as downloading and publishing a dataset need."""

import base64
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

ROUTE = re.compile(r"(?:/api)?/datasets/(?P<name>[^/]+/[^/]+)(?:/(?P<verb>\w+)/(?P<revision>[^/]+)/?(?P<file>.*))?")


class StandInHub(ThreadingHTTPServer):
    token = "stand-in"

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.revisions = {}  # repository -> revision -> commit
        self.commits = {}  # commit -> file name -> content
        self.private = {}
        self.requests = []
        self.is_down = False

    def commit(self, name, files):
        commit = hashlib.sha1(repr((name, len(self.commits))).encode()).hexdigest()
        self.commits[commit] = files
        self.revisions.setdefault(name, {}).update({"main": commit, commit: commit})
        return commit

    def files(self, name):
        return self.commits[self.revisions[name]["main"]]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def respond(self):
        hub, path = self.server, urlsplit(self.path).path
        hub.requests.append((self.command, path))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if hub.is_down:
            return None
        if self.command == "POST" and self.headers.get("Authorization") != f"Bearer {hub.token}":
            return self.send({"error": "Read-only token"}, 403)
        if path == "/api/validate-yaml":
            if re.search(r'^license: "[^"]* ', json.loads(body)["content"], re.MULTILINE):
                return self.send({"errors": [{"message": '"license" must be one of [mit, cc-by-4.0]'}]}, 400)
            return self.send({})
        if path == "/api/repos/create":
            return self.create(json.loads(body))
        route = ROUTE.fullmatch(path)
        if not route or route["name"] not in hub.revisions:
            return self.send({}, 404, {"X-Error-Code": "RepoNotFound"})
        if not (commit := hub.revisions[route["name"]].get(unquote(route["revision"] or "main"))):
            return self.send({}, 404, {"X-Error-Code": "RevisionNotFound"})
        return self.serve(route, commit, hub.commits[commit], body)

    do_GET = do_HEAD = do_POST = respond

    def create(self, request):
        name = f"{request['organization']}/{request['name']}"
        exists = name in self.server.revisions
        if not exists:
            self.server.private[name] = request.get("private") or request.get("visibility") == "private"
            self.server.commit(name, {".gitattributes": b""})
        self.send({"url": f"http://{self.headers['Host']}/datasets/{name}"}, 409 if exists else 200)

    def serve(self, route, commit, files, body):
        digests = {name: hashlib.sha1(content).hexdigest() for name, content in files.items()}
        match route["verb"]:
            case "tree":
                self.send([{"type": "file", "path": it, "size": len(files[it]), "oid": digests[it]} for it in files])
            case "resolve":
                name = unquote(route["file"])
                self.send(files[name], 200, {"X-Repo-Commit": commit, "ETag": f'"{digests[name]}"'})
            case "preupload":
                modes = {"uploadMode": "regular", "shouldIgnore": False}
                self.send({"files": [{"path": file["path"], **modes} for file in json.loads(body)["files"]]})
            case "commit":
                files = dict(files)
                for line in map(json.loads, body.splitlines()):
                    if line["key"] == "file":
                        files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
                    elif line["key"] == "deletedFile":
                        del files[line["value"]["path"]]
                commit = self.server.commit(route["name"], files)
                url = f"http://{self.headers['Host']}/datasets/{route['name']}/commit/{commit}"
                self.send({"commitOid": commit, "commitUrl": url})
            case _:
                self.send({"id": route["name"], "sha": commit, "siblings": [{"rfilename": name} for name in files]})

    def send(self, content, status=200, headers=None):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)
