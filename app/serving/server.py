"""The live page's addresses, and the thread that serves them."""

import json
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import bottle
from waitress import wasyncore
from waitress.server import create_server

from ...golden.errors import InputError
from .guard import HEADERS, Guard
from .scene import Scene
from .site import Site

STATIC = Path(__file__).with_name("static")
_FILES = {
    "/": ("index.html", "html"),
    "/live.css": ("live.css", "css"),
    "/live.js": ("live.js", "javascript"),
}
_MOST_BODY_BYTES = 4096


@contextmanager
def serving(site: Site, scene: Scene) -> Iterator[str]:
    """Serves the page until the block ends, and gives its address."""
    sockets: dict[int, Any] = {}
    host = "127.0.0.1" if site.host == "localhost" else site.host
    try:
        server: Any = create_server(
            _application(site, scene),
            sockets,
            host=host,
            port=site.port,
            max_request_body_size=_MOST_BODY_BYTES,
        )
    except (OSError, ValueError) as error:
        wasyncore.close_all(sockets)
        raise InputError(
            f"cannot serve the page at {site.host}, port {site.port}: {error}; see --listen"
        ) from None
    # It warns whenever a request waits for a thread, as one does during each edit.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    (thread := threading.Thread(target=server.run, daemon=True)).start()
    # A name with several addresses gets a server for each.
    listening = next(each for each in sockets.values() if hasattr(each, "effective_port"))
    try:
        yield f"http://{f'[{host}]' if ':' in host else host}:{listening.effective_port}/"
    finally:
        server.task_dispatcher.shutdown()
        listening.trigger.pull_trigger(lambda: wasyncore.close_all(sockets))
        thread.join()


def _application(site: Site, scene: Scene) -> bottle.Bottle:
    app, guard = bottle.Bottle(), Guard(site)
    app.add_hook("before_request", lambda: guard(bottle.request))
    app.add_hook("after_request", lambda: bottle.response.headers.update(HEADERS))
    app.default_error_handler = _as_json
    for address, (name, kind) in _FILES.items():
        app.route(
            address, callback=partial(_typed, (STATIC / name).read_bytes(), f"text/{kind}; charset=utf-8")
        )
    app.route("/now", callback=scene.now)
    app.route("/events/<number:int>/image", callback=lambda number: _image(scene, number))
    for address, action, fields in (
        ("/name", scene.name, {"device": int, "name": str}),
        ("/merge", scene.merge, {"device": int, "into": int}),
        ("/forget", scene.forget, {"device": int}),
        ("/teach", scene.teach, {"event": int, "name": str}),
    ):
        app.route(address, "POST", _change(action, fields))
    return app


def _typed(content: bytes, kind: str) -> bytes:
    bottle.response.content_type = kind
    return content


def _image(scene: Scene, number: int) -> bytes:
    """A byte for each pixel of a square, row by row."""
    if (image := scene.image(number)) is None:
        raise bottle.HTTPError(404, "that event has no image, or is too old")
    return _typed(image.tobytes(), "application/octet-stream")


def _change(action: Callable[..., str], fields: dict[str, type]) -> Callable[[], dict[str, str]]:
    """The handler that calls `action` with those fields of the request's JSON."""

    def handle() -> dict[str, str]:
        given = bottle.request.json
        if not isinstance(given, dict) or {name: type(each) for name, each in given.items()} != fields:
            raise bottle.HTTPError(400, f"this takes a JSON object with {' and '.join(fields)}")
        try:
            return {"title": action(*(given[name] for name in fields))}
        except InputError as error:
            raise bottle.HTTPError(400, str(error)) from None

    return handle


def _as_json(res: bottle.HTTPError) -> bytes:
    return _typed(json.dumps({"error": res.body}).encode(), "application/json")
