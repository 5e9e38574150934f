"""A connection to an MQTT broker, which may come and go."""

import logging
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from ...golden.errors import InputError
from . import topics
from .broker import PASSWORD_VARIABLE, Broker
from .discovery import discovery_messages, withdrawn_configs
from .state import State
from .summary import Event, Snapshot

_WAIT_S = 5.0
_KEEPALIVE_S, _LONGEST_RETRY_S = 30, 30

log = logging.getLogger(__name__)


class Publisher:
    """Nothing is queued while the broker is away. Each new connection gets the entities and latest totals.

    So the totals can go with QoS 0. A resent QoS 1 message could arrive after a newer one, and Home
    Assistant would take the fall for a new meter.
    """

    def __init__(self, broker: Broker, state: State, note: Callable[[str], None]) -> None:
        self._broker, self._note = broker, note
        self._where, self._status = f"{broker.host}:{broker.port}", topics.topic(broker, topics.STATUS)
        self._lock, self._answered = threading.Lock(), threading.Event()
        self._connected, self._closing, self._refusal = False, False, None
        self._discovery: dict[str, str] = {}
        self._cleared: set[str] = set()  # the topics of entities that were removed after a restart
        self.state(state)

        client = self._client = Client(CallbackAPIVersion.VERSION2)
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_message = self._on_home_assistants_status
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
        """Raises `InputError` if the broker refuses. If it cannot be reached, this keeps trying."""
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

    def state(self, state: State) -> None:
        """Publishes the totals, and any entities that have changed. The state must be saved already."""
        discovery = discovery_messages(self._broker, state)
        with self._lock:
            changed = {topic: each for topic, each in discovery.items() if self._discovery.get(topic) != each}
            self._discovery, self._energies = discovery, topics.energy_messages(self._broker, state)
            self._withdrawn = withdrawn_configs(self._broker, state)
            self._named_ids = [each.id for each in state.devices if each.name]
            self._send(changed | self._energies, retain=True)

    def snapshot(self, snapshot: Snapshot) -> None:
        self._send(topics.snapshot_messages(self._broker, snapshot, self._named_ids))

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
                self._connected = not self._closing  # `online` must not follow the last `offline`
                self._send(self._discovery | self._energies | {self._status: topics.ONLINE}, retain=True)
            self._client.subscribe(f"{self._broker.discovery}/{topics.STATUS}")
        self._answered.set()

    def _on_home_assistants_status(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        """A broker cannot retain a removal, so Home Assistant misses any sent before it connected.

        It also ignores the removal of an entity that it has not been told of since it started, and keeps that
        one as unavailable. So each is announced once more, and then removed.
        """
        if message.payload == topics.ONLINE.encode():
            with self._lock:
                missed = {
                    topic: each for topic, each in self._withdrawn.items() if topic not in self._cleared
                }
                self._send(missed)
                self._send(dict.fromkeys(missed, ""), retain=True)
                self._cleared = set(self._withdrawn)

    def _on_disconnect(self, *_: Any) -> None:
        with self._lock:
            lost, self._connected = self._connected, False
        if lost:
            log.warning("lost the broker at %s; counting on, and trying again", self._where)
