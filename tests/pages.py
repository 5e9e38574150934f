"""A monitor that serves its live page, for a simulated house whose time the test moves on."""

import json
import queue
import threading
from contextlib import contextmanager
from functools import cache
from http.client import HTTPConnection
from itertools import islice
from urllib.parse import urlsplit

from houses import until

from nilm_fpga.app.design import Design
from nilm_fpga.app.monitoring.engines import board_frames
from nilm_fpga.app.monitoring.running import monitor
from nilm_fpga.app.serving.guard import OWN_HEADER
from nilm_fpga.app.serving.page import LivePage
from nilm_fpga.app.serving.site import Site
from nilm_fpga.datasets.simulated.solar_house import HERTZ, RATE, SUPPLY, SolarHouse

SECONDS = 70
WINDOW_S = 0.4
SWITCHINGS = list(islice(SolarHouse().switchings(), 4))


@cache
def design_and_frames():
    design = Design.of(profile=None).on_supply(SUPPLY, HERTZ)
    return design, list(
        board_frames(islice(SolarHouse().pieces(), 5 * SECONDS), design, RATE, only_events=True)
    )


class Served:
    """It is also the monitor's source."""

    name = "<b>home</b>"

    def __init__(self):
        self.design, self._frames = design_and_frames()
        self._waiting, self._sent, self.address = queue.Queue(), 0, None

    def frames(self, stop, note):
        while (frame := self._waiting.get()) is not None:
            yield frame
            self._waiting.task_done()

    def play_to(self, seconds):
        """Returns once the monitor has taken every window that ends by then."""
        for frame in self._frames[self._sent :]:
            if frame.tally.samples > seconds * RATE:
                break
            self._waiting.put(frame)
            self._sent += 1
        until(lambda: not self._waiting.unfinished_tasks)

    def end(self):
        self._waiting.put(None)

    def request(self, path, body=None, headers=None):
        """The status, the headers and the body. With a `body`, it is a change as the page would send it."""
        connection = HTTPConnection(urlsplit(self.address).netloc, timeout=30)
        if body is not None and headers is None:
            headers = {"Content-Type": "application/json", OWN_HEADER: "1"}
        data = body if isinstance(body, str | None) else json.dumps(body)
        connection.request("GET" if body is None else "POST", path, data, headers or {})
        with connection.getresponse() as response:
            content = response.read()
        connection.close()
        is_json = "json" in response.headers["Content-Type"]
        return response.status, response.headers, json.loads(content) if is_json else content

    @property
    def now(self):
        return self.request("/now")[2]


@contextmanager
def served(state, password=None):
    house = Served()
    page = LivePage(
        Site(port=0, password=password), house.name, lambda found: setattr(house, "address", found)
    )
    run = threading.Thread(
        target=monitor, args=(house, house.design), kwargs={"state": state, "beside": page}
    )
    run.start()
    try:
        until(lambda: house.address or not run.is_alive())
        yield house
    finally:
        house.end()
        run.join()
