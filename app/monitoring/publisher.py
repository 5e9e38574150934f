"""A connection to an MQTT broker, which may come and go."""

import logging
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from ...golden.errors import InputError
from . import topics
from .broker import PASSWORD_VARIABLE, Broker
from .summary import Event
from .totals import Totals

_WAIT_S = 5.0
_KEEPALIVE_S, _LONGEST_RETRY_S = 30, 30

log = logging.getLogger(__name__)


class Publisher:
    """Nothing is queued in an outage: each new connection gets the latest totals, which lack nothing.

    That is also why they go with QoS 0. A resent QoS 1 message could arrive after a newer one, and Home
    Assistant would take the fall for a new meter.
    """

    def __init__(self, broker: Broker, totals: Totals, note: Callable[[str], None]) -> None:
        self._broker, self._totals, self._note = broker, totals, note
        self._where, self._status = f"{broker.host}:{broker.port}", topics.topic(broker, topics.STATUS)
        self._lock, self._answered = threading.Lock(), threading.Event()
        self._connected, self._closing, self._refusal = False, False, None

        client = self._client = Client(CallbackAPIVersion.VERSION2)
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.will_set(self._status, topics.OFFLINE, qos=1, retain=True)
        client.reconnect_delay_set(1, _LONGEST_RETRY_S)
        if broker.user:
            client.username_pw_set(broker.user, broker.password)
        if broker.tls:
            try:
                client.tls_set_context(ssl.create_default_context(cafile=broker.ca_file))
            except OSError as error:
                raise InputError(f"cannot read a certificate from {broker.ca_file}: {error}") from None

    def __enter__(self) -> "Publisher":
        """A broker that refuses is an error. One that is away may come back."""
        client, address = self._client, (self._broker.host, self._broker.port, _KEEPALIVE_S)
        try:
            client.connect(*address)
        except ssl.SSLCertVerificationError as error:
            raise InputError(f"{self._where} is not trusted: {error.verify_message}; see --mqtt-ca") from None
        except OSError as error:
            log.warning("cannot reach the broker at %s (%s); trying on", self._where, error.strerror or error)
            client.connect_async(*address)
            self._answered.set()
        client.loop_start()
        self._answered.wait(_WAIT_S)
        if self._refusal:
            self._close()
            raise InputError(self._refusal)
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            connected, self._connected, self._closing = self._connected, False, True
        delivered = False
        if connected:
            # Once this is acknowledged, all that went before it has arrived.
            last = self._client.publish(self._status, topics.OFFLINE, qos=1, retain=True)
            with suppress(RuntimeError):
                last.wait_for_publish(_WAIT_S)
                delivered = last.is_published()
        self._close()
        if not delivered:
            self._note(f"the totals did not reach {self._where}; they are saved, and go with the next run")

    def totals(self, totals: Totals) -> None:
        """They must be saved already."""
        with self._lock:
            self._totals = totals
            self._send(topics.energy_messages(self._broker, totals), retain=True)

    def power(self, watts: float) -> None:
        self._send({topics.topic(self._broker, topics.POWER): f"{watts:.1f}"})

    def event(self, event: Event) -> None:
        self._send({topics.topic(self._broker, topics.EVENT): topics.event_message(event)})

    def _send(self, messages: dict[str, str], *, retain: bool = False) -> None:
        if self._connected:
            for topic, payload in messages.items():
                self._client.publish(topic, payload, retain=retain)

    def _close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _on_connect(self, _client: Client, _data: Any, _flags: Any, reason: ReasonCode, _more: Any) -> None:
        if reason.is_failure:
            refusal = f"the broker at {self._where} refused: {reason}; check the user and {PASSWORD_VARIABLE}"
            if self._answered.is_set():
                self._note(refusal)
            elif reason != "Server unavailable":
                self._refusal = refusal
        else:
            with self._lock:
                self._connected = not self._closing  # or `online` would be the last word
                self._send(topics.discovery_messages(self._broker, self._totals), retain=True)
                self._send(topics.energy_messages(self._broker, self._totals), retain=True)
                self._send({self._status: topics.ONLINE}, retain=True)
        self._answered.set()

    def _on_disconnect(self, *_: Any) -> None:
        with self._lock:
            lost, self._connected = self._connected, False
        if lost:
            log.warning("lost the broker at %s; counting on, and trying again", self._where)
