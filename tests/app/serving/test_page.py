"""The page's server, and the page itself in Chromium. They share a file so that the house is made once."""

import os
import shutil
import socket
import time
from base64 import b64encode
from contextlib import nullcontext
from dataclasses import replace
from datetime import date, datetime, timedelta
from datetime import time as time_of_day

import pytest
from pages import SWITCHINGS, served
from phase_houses import House, Played, design
from playwright.sync_api import expect, sync_playwright

from nilm_fpga.app.devices.clusters import Role
from nilm_fpga.app.monitoring import accounts, live
from nilm_fpga.app.monitoring.editing import list_devices
from nilm_fpga.app.monitoring.running import monitor
from nilm_fpga.app.monitoring.state import load
from nilm_fpga.app.serving import scene
from nilm_fpga.app.serving.server import serving
from nilm_fpga.app.serving.site import PASSWORD_VARIABLE, Site
from nilm_fpga.golden.errors import InputError

MARKUP = '<img src=x onerror="window.ran=1">'
KETTLE, PUMP = (each.time_s for each in SWITCHINGS[:2])
POLL_S = 0.25


@pytest.fixture
def state(tmp_path):
    return tmp_path / "home.json"


@pytest.fixture
def house(state):
    with served(state) as house:
        yield house


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


def test_each_switching_is_there_within_two_seconds_of_the_houses_time(house):
    for count, (time_s, true, on) in enumerate(SWITCHINGS, 1):
        house.play_to(time_s + 2 - POLL_S)
        now = house.now
        event = now["events"][0]
        assert (event["number"], event["event"] == "on", event["phases"]) == (count, on, list(true.phases))
        assert event["watts"] == pytest.approx(true.watts, rel=0.1)
        assert now["consumption"] == pytest.approx(
            sum(each["watts"] for each in now["phases"]) + now["generation"]
        )
    assert len(house.request(f"/events/{count}/image")[2]) == 50 * 50
    assert house.request("/events/99/image")[0] == 404


def test_days_add_up_to_the_totals_follow_a_merge_and_outlast_a_restart(state, monkeypatch):
    class Calendar(date):
        today = classmethod(lambda _: now)

    for module in (accounts, scene):
        monkeypatch.setattr(module, "date", Calendar)
    now = date(2027, 1, 3)  # a Sunday
    with served(state) as house:
        for seconds in (20, 40, 60):
            house.play_to(seconds)
            now += timedelta(seconds < 60)
        assert house.request("/merge", {"device": 2, "into": 1})[0] == 200
    saved = load(state)
    sunday, monday, tuesday = saved.days.values()
    assert sunday.consumed + monday.consumed + tuesday.consumed == pytest.approx(saved.totals.consumed_kwh)
    assert sum(day.devices[1] for day in saved.days.values()) == pytest.approx(list_devices(state)[0].kwh)
    with served(state) as house:
        shown = house.now
    assert shown["devices"][0]["kwh"] == pytest.approx(
        [tuesday.devices[1], monday.devices[1] + tuesday.devices[1]]
    )
    assert shown["sums"][-1]["kwh"] == pytest.approx([tuesday.consumed, monday.consumed + tuesday.consumed])


@pytest.mark.parametrize("days_off", [0, 3])
def test_what_the_board_counted_meanwhile_is_todays_only_if_the_monitor_stopped_today(
    state, monkeypatch, days_off
):
    with served(state) as house:
        house.play_to(10)
    later = date.today() + timedelta(days_off)
    monkeypatch.setattr(accounts, "date", type("Calendar", (), {"today": lambda: later}))
    with served(state) as house:
        house._sent = 5 * 125  # the windows up to 50 s came while no monitor ran
        house.play_to(60)
    saved = load(state)
    assert saved.days[later].consumed / saved.totals.consumed_kwh == pytest.approx(
        0.2 if days_off else 1, abs=0.06
    )


@pytest.mark.parametrize(("clock", "share"), [(time_of_day(12), 1), (time_of_day(0, 0, 20), 1 / 3)])
def test_a_gap_within_a_run_is_todays_only_if_it_began_today(state, monkeypatch, clock, share):
    """A live core's buffer keeps its oldest windows, so the time without a monitor comes after those."""
    now = datetime.combine(date.today(), clock)
    monkeypatch.setattr(live, "datetime", type("Clock", (), {"now": lambda: now}))
    with served(state) as house:
        house.play_to(10)
        house._sent = 5 * 125
        house.play_to(60)
    saved = load(state)
    assert sum(each.consumed for each in saved.days.values()) / saved.totals.consumed_kwh == pytest.approx(
        share, abs=0.1
    )


def test_a_motor_that_starts_with_another_load_is_taught_with_all_its_phases(state):
    frames, scenes = House(seconds=1.6).load([1, 2, 3], 900, lag=35).load([2], 2000).frames(), []
    monitor(
        Played(frames),
        design(),
        state=state,
        beside=lambda *run: nullcontext(scenes.append(scene.Scene("", *run, live=True))),
        on_event=lambda event: len(event.phases) == 3 and scenes[0].teach(2, "Pump"),
    )
    taught = [each for each in load(state).devices.named("Pump").clusters if each.role == Role.TAUGHT]
    assert [each.centre.watts for each in taught] == pytest.approx([900], rel=0.03)


def test_teaching_leaves_a_device_of_another_size_to_which_the_tracker_gave_the_step(
    house, state, monkeypatch
):
    house.play_to(PUMP + 16)
    true_event = scene.Scene._event
    monkeypatch.setattr(scene.Scene, "_event", lambda *given: replace(true_event(*given), device_id=1))
    assert house.request("/teach", {"event": 3, "name": "Larder"})[0] == 200
    assert [each.name for each in list_devices(state)] == [None, None, "Larder"]


def test_another_site_can_neither_read_nor_change_anything(house, state):
    house.play_to(KETTLE + 2)
    change = '{"device": 1, "name": "Mine"}'
    for headers in ({"Content-Type": "text/plain"}, {"Content-Type": "application/json"}):
        assert house.request("/name", change, headers)[0] == 403
    for host in ("attacker.example", "localhost.attacker.example:8750", "127.0.0.1.example", "["):
        assert house.request("/now", headers={"Host": host})[0] == 403
    assert house.request("/name?device=1&name=Mine")[0] == 405
    assert [each.name for each in list_devices(state)] == [None]
    status, headers, _ = house.request("/", headers={"Host": "localhost:1"})
    assert status == 200 and "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert not [name for name in headers if name.lower().startswith("access-control")]


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/name", {"device": 9, "name": "Kettle"}, "there is no device 9"),
        ("/name", {"device": True, "name": "Kettle"}, "JSON object with device and name"),
        ("/name", {"device": 1, "name": "\ud800"}, "printable"),
        ("/forget", [1], "JSON object"),
        ("/forget", "{", "JSON"),
        ("/teach", {"event": 7, "name": "Kettle"}, "too old"),
    ],
)
def test_a_bad_change_is_refused_by_its_cause(house, path, body, cause):
    house.play_to(KETTLE + 2)
    status, _, answer = house.request(path, body)
    assert status == 400 and cause in answer["error"]


def test_a_password_guards_every_address_and_allows_one_guess_a_second(state):
    def giving(password):
        return {"Authorization": f"Basic {b64encode(f'me:{password}'.encode()).decode()}", "Host": "pynq"}

    with served(state, "grüne:tür") as house:
        assert {house.request(path)[0] for path in ("/", "/now", "/live.js", "/events/1/image", "/none")} == {
            401
        }
        assert house.request("/forget", {"device": 1})[0] == 401
        assert house.request("/now", headers={"Authorization": "Basic \xff"})[0] == 401
        assert house.request("/now", headers=giving("grüne:tür"))[0] == 200
        assert [house.request("/now", headers=giving(each))[0] for each in ("wrong", "grüne:tür")] == [
            401,
            429,
        ]
        time.sleep(1)
        assert house.request("/now", headers=giving("grüne:tür"))[0] == 200


@pytest.mark.parametrize(
    ("listen", "place"),
    [
        (None, ("127.0.0.1", 8750)),
        ("81", ("127.0.0.1", 81)),
        ("[::1]", ("::1", 8750)),
        ("LocalHost:0", ("localhost", 0)),
    ],
)
def test_loopback_needs_no_password(listen, place, monkeypatch):
    monkeypatch.delenv(PASSWORD_VARIABLE, raising=False)
    assert Site.of(listen) == Site(*place)


@pytest.mark.parametrize(
    ("listen", "password", "cause"),
    [
        ("0.0.0.0", None, "needs a password"),
        ("pynq:80", "", "needs a password"),
        ("[::]:80", "short", "at least 8"),
        ("http://localhost/", None, "--listen takes"),
        ("localhost:99999", None, "--listen takes"),
    ],
)
def test_a_site_that_is_unsafe_or_misspelt_is_refused(listen, password, cause, monkeypatch):
    monkeypatch.delenv(PASSWORD_VARIABLE, raising=False)
    if password is not None:
        monkeypatch.setenv(PASSWORD_VARIABLE, password)
    with pytest.raises(InputError, match=cause):
        Site.of(listen)


def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="--listen"):
        with serving(Site(port=taken.getsockname()[1]), scene.Scene.__new__(scene.Scene)):
            pass


def test_on_a_phone_a_user_teaches_names_merges_and_forgets(browser, state):
    page = browser.new_page(viewport={"width": 360, "height": 740}, is_mobile=True)
    asked, errors = [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("dialog", lambda question: question.accept())
    with served(state) as house:
        house.play_to(KETTLE - 1)
        page.goto(house.address)
        expect(page.locator("#phases dt")).to_have_text(["Phase 1", "Phase 2", "Phase 3"])
        expect(page.locator("#source")).to_have_text("<b>home</b>")

        page.click("#teach")
        page.fill("#asking input", "Heat pump")
        page.click("#asking button")
        expect(page.locator("#prompt")).to_have_text("Heat pump: switch it on now.")
        house.play_to(KETTLE + 2)
        expect(page.locator("#prompt")).to_contain_text("went on, on phase 1.")
        page.click("#reject")
        house.play_to(PUMP + 8)
        expect(page.locator("#prompt")).to_contain_text("went on, on phases 1, 2, 3.")
        page.click("#accept")
        expect(page.locator("#running li").first).to_contain_text("Heat pump")

        page.click("#devices tr:last-child button")
        page.fill("#naming input", "heat PUMP")
        page.click("#naming button")
        expect(page.locator("#editing .error")).to_contain_text("already called")
        page.fill("#naming input", MARKUP + "W" * 30)
        page.click("#naming button")
        expect(page.locator("#events bdi")).to_have_text(["Heat pump", MARKUP + "W" * 30])
        assert page.evaluate("[window.ran, document.images.length]") == [None, 0]
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        inked = "it => it.getContext('2d').getImageData(0, 0, 50, 50).data.filter(Boolean).length / 4"
        assert page.locator("canvas").last.evaluate(inked) > 50

        page.click("#devices tr:first-child button")
        page.select_option("#merging select", label="Heat pump")
        page.click("#merging button")
        expect(page.locator("#devices button")).to_have_text(["Heat pump"])
        page.click("#devices button")
        page.click("#forget")
        expect(page.locator("#devices button")).to_have_count(0)
    expect(page.locator("#trouble")).to_contain_text("does not answer")
    assert not errors and not list_devices(state)
    assert all(url.startswith(house.address) for url in asked)


def test_a_script_of_another_origin_changes_nothing_through_the_browser(browser, house, state, tmp_path):
    house.play_to(KETTLE + 2)
    (other := tmp_path / "other.html").write_text("<title>Another site</title>")
    (page := browser.new_page()).goto(other.as_uri())
    tries = """address => Promise.allSettled([
        fetch(address + "forget", {method: "POST", mode: "no-cors", body: '{"device": 1}'}),
        fetch(address + "forget", {
            method: "POST", body: '{"device": 1}',
            headers: {"Content-Type": "application/json", "X-Nilm-Page": "1"}
        }),
        fetch(address + "now"),
    ]).then(all => all.slice(1).map(each => each.status))"""
    assert page.evaluate(tries, house.address) == ["rejected"] * 2
    assert len(list_devices(state)) == 1
