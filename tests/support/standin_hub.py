"""A stand-in for the Hub on loopback: the routes that the client calls, with paging, conflicts, limits and faults."""

import base64
import hashlib
import json
import re
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlencode, urlsplit

OWNER_TOKEN = "hf_" + "o" * 34
USER_TOKENS = {name: "hf_" + name[0] * 34 for name in ("alice", "bob", "root")}
_USERS = {token: name for name, token in (USER_TOKENS | {"owner": OWNER_TOKEN}).items()}
_REPO = r"(?P<kind>datasets|spaces)/(?P<name>[^/]+/[^/]+)"
_ROUTES = [
    ("whoami", r"/api/whoami-v2"),
    ("create", r"/api/repos/create"),
    ("validate", r"/api/validate-yaml"),
    ("info", rf"/api/{_REPO}(/revision/(?P<revision>[^/]+))?"),
    ("tree", rf"/api/{_REPO}/tree/(?P<revision>[^/]+)(/(?P<path>.+))?"),
    ("paths", rf"/api/{_REPO}/paths-info/(?P<revision>[^/]+)"),
    ("preupload", rf"/api/{_REPO}/preupload/main"),
    ("commit", rf"/api/{_REPO}/commit/main"),
    ("setting", rf"/api/{_REPO}/(?P<group>secrets|variables)"),
    ("resolve", rf"/{_REPO}/resolve/(?P<revision>[^/]+)/(?P<path>.+)"),
    ("blob", r"/api/resolve-cache/(?P<commit>\w+)/(?P<oid>\w+)"),
]
_WRITES = ("create", "preupload", "commit", "setting")


@dataclass
class Reply:
    status: int = 200
    body: object = None
    headers: dict = field(default_factory=dict)


def error(status, code=None, **headers):
    return Reply(status, {"error": code or "failed"}, headers | ({"X-Error-Code": code} if code else {}))


def rate_limited(seconds):
    return error(429, RateLimit=f'"api";r=0;t={seconds}')


DROP = "drop the connection"
APPLY_THEN_DROP = "carry the request out, then drop the connection"
APPLY_THEN_STALL = "carry the request out, then stay silent"
APPLY_THEN_NONSENSE = "carry the request out, then answer with what is no JSON"
APPLY_LATER = "drop the connection, and carry the request out when `catch_up` is called"
TRICKLE = "send the answer a byte at a time"
STALL_SECONDS = 3


@dataclass
class Repo:
    commits: dict = field(default_factory=dict)
    """By commit, the blob of each path."""
    head: str = ""
    secrets: dict = field(default_factory=dict)
    variables: dict = field(default_factory=dict)


class StandInHub:
    def __init__(self):
        self.lock = threading.RLock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        self._server.socket.listen(128)
        self._server.handle_error = lambda *_: None  # clients are killed on purpose
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.reset()
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def reset(self):
        self.repos, self.blobs, self.requests = {}, {}, []
        self.page_size, self.put_off = 1000, []
        self.fault = lambda route: None
        """Called with each request's route; may return a Reply or one of the faults above."""

    def fail_next(self, route, *faults):
        queue = list(faults)
        self.fault = lambda asked: queue.pop(0) if asked == route and queue else None

    def fail_after_commit(self, fault=APPLY_THEN_DROP, then=None):
        """Meet the next commit with `fault`, and every later request with `then` or 503."""

        def until_commit(route):
            if route == "commit":
                self.fault = lambda route: then or error(503)
                return fault

        self.fault = until_commit

    def recover(self):
        self.fault = lambda route: None

    def catch_up(self):
        with self.lock:
            while self.put_off:
                self.put_off.pop(0)()

    def files(self, name, kind="datasets"):
        repo = self.repos[kind, name]
        return {path: self.blobs[oid] for path, oid in repo.commits[repo.head].items()}

    def put(self, name, files, deleted=(), kind="datasets"):
        with self.lock:
            repo = self.repos.setdefault((kind, name), Repo())
            tree = {path: oid for path, oid in repo.commits.get(repo.head, {}).items() if path not in deleted}
            for path, content in files.items():
                tree[path] = hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
                self.blobs[tree[path]] = content
            repo.head = hashlib.sha1(f"{repo.head}{time.time_ns()}".encode()).hexdigest()
            repo.commits[repo.head] = tree
            return repo.head

    def answer(self, route, request):
        if route in _WRITES and request["user"] != "owner":
            return error(403 if request["user"] else 401)
        if "kind" in request:
            repo = self.repos.get((request["kind"], request["name"]))
            if repo is None:
                return error(404, "RepoNotFound")
            commit = repo.head if request.get("revision") in (None, "main") else request["revision"]
            if commit not in repo.commits:
                return error(404, "RevisionNotFound")
            request |= {"repo": repo, "commit": commit, "tree": repo.commits[commit]}
        return getattr(self, f"_{route}")(**request)

    def _whoami(self, user, **_):
        return Reply(body={"type": "user", "name": user}) if user else error(401)

    def _validate(self, **_):
        return Reply(body={"errors": [], "warnings": []})

    def _create(self, body, **_):
        asked = json.loads(body)
        kind, name = f"{asked['type']}s", f"{asked['organization']}/{asked['name']}"
        exists = (kind, name) in self.repos
        if not exists:
            self.put(name, {".gitattributes": b""}, kind=kind)
        return Reply(409 if exists else 200, {"url": f"{self.url}/{kind}/{name}"})

    def _info(self, name, commit, tree, query, **_):
        siblings = {} if "expand" in query else {"siblings": [{"rfilename": path} for path in tree]}
        return Reply(body={"id": name, "sha": commit, "private": False, **siblings})

    def _entries(self, tree):
        files = {path: {"type": "file", "oid": oid, "size": len(self.blobs[oid])} for path, oid in tree.items()}
        folders = {path[: slash.start()] for path in tree for slash in re.finditer("/", path)}
        entries = files | {folder: {"type": "directory", "oid": "0" * 40, "size": 0} for folder in folders}
        return {path: entries[path] | {"path": path} for path in sorted(entries)}

    def _tree(self, tree, path, query, address, **_):
        prefix, recursive = f"{path}/" if path else "", query.get("recursive", "").lower() == "true"
        inside = {
            name.removeprefix(prefix): entry for name, entry in self._entries(tree).items() if name.startswith(prefix)
        }
        if path and not inside:
            return error(404, "EntryNotFound")
        entries = [entry for name, entry in inside.items() if recursive or "/" not in name]
        start = int(query.get("cursor", 0))
        end = start + self.page_size
        following = f'<{self.url}{address}?{urlencode(query | {"cursor": end})}>; rel="next"'
        return Reply(body=entries[start:end], headers={"Link": following} if end < len(entries) else {})

    def _paths(self, tree, body, **_):
        entries = self._entries(tree)
        return Reply(body=[entries[path] for path in parse_qs(body.decode()).get("paths", []) if path in entries])

    def _preupload(self, tree, body, **_):
        paths = [file["path"] for file in json.loads(body)["files"]]
        modes = [
            {"path": path, "uploadMode": "regular", "shouldIgnore": False, "oid": tree.get(path)} for path in paths
        ]
        return Reply(body={"files": modes})

    def _commit(self, kind, name, repo, tree, body, **_):
        header, *changes = map(json.loads, body.splitlines())
        if header["value"].get("parentCommit", repo.head) != repo.head:
            return error(412)
        added = [change["value"] for change in changes if change["key"] == "file"]
        deleted = [change["value"]["path"] for change in changes if change["key"] == "deletedFile"]
        if not set(deleted) <= set(tree):
            return error(404, "EntryNotFound")
        head = self.put(name, {file["path"]: base64.b64decode(file["content"]) for file in added}, deleted, kind)
        return Reply(body={"commitOid": head, "commitUrl": f"{self.url}/{kind}/{name}/commit/{head}"})

    def _setting(self, repo, group, body, **_):
        setting = json.loads(body)
        getattr(repo, group)[setting["key"]] = setting["value"]
        return Reply(body={})

    def _resolve(self, commit, tree, path, **_):
        if path not in tree:
            return error(404, "EntryNotFound", **{"X-Repo-Commit": commit})
        return Reply(307, b"", {"Location": f"/api/resolve-cache/{commit}/{tree[path]}"})

    def _blob(self, oid, commit, **_):
        return Reply(body=self.blobs[oid], headers={"ETag": f'"{oid}"', "X-Repo-Commit": commit})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def _handle(self):
        hub, address = self.server.hub, urlsplit(self.path)
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        matches = ((route, re.fullmatch(pattern, unquote(address.path))) for route, pattern in _ROUTES)
        route, match = next((pair for pair in matches if pair[1]), ("unknown", None))
        with hub.lock:
            hub.requests.append(route)
            reply = fault = hub.fault(route) if len(body) == length else DROP
            user = _USERS.get(self.headers.get("Authorization", "").removeprefix("Bearer "))
            query = {name: values[0] for name, values in parse_qs(address.query).items()}
            request = {"user": user, "body": body, "query": query, "address": address.path}

            def carry_out():
                return hub.answer(route, match.groupdict() | request) if match else error(404)

            if fault == APPLY_LATER:
                hub.put_off.append(carry_out)
            elif fault in (None, APPLY_THEN_DROP, APPLY_THEN_STALL, APPLY_THEN_NONSENSE):
                reply = carry_out()
        if fault == APPLY_THEN_NONSENSE:
            self._send(Reply(body=b'{"commitO'))
        elif fault == TRICKLE:
            self._trickle()
        elif isinstance(fault, str):
            time.sleep(STALL_SECONDS if fault == APPLY_THEN_STALL else 0)
            self.close_connection = True
        else:
            self._send(reply)

    def _trickle(self):
        """Until the fault is changed."""
        hub, self.close_connection = self.server.hub, True
        fault = hub.fault
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n")
        while hub.fault is fault:
            self.wfile.write(b" ")
            time.sleep(0.1)

    def _send(self, reply):
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in (
            reply.headers | {"Content-Length": len(content), "Content-Type": "application/json"}
        ).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = _handle
