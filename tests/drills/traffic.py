"""A site's readers, editors and privacy desk at work, and a record of all that they sent."""

import json
import random
import threading
import time
from collections import defaultdict
from contextlib import contextmanager

from confluent_kafka import Producer

from messages.parsing.parser import to_json
from replay.newsroom import generate
from tests.site import now_ms

_PAGEVIEWS_A_TICK, _TICK_S = 5, 0.1
_ON_EVERY_PAGE = ["about", "contact"]  # never taken down, so that no race decides what an impression holds


def producer_for(servers, **options):
    patient = {"enable.idempotence": True, "socket.timeout.ms": 6000, "topic.metadata.refresh.interval.ms": 3000}
    return Producer({"bootstrap.servers": servers, "log_level": 0} | patient | options)


class Traffic(threading.Thread):
    def __init__(self, kafka, seed):
        super().__init__(daemon=True)
        self.sent = []  # the topic's role, key and value of each message; None where all before it had been handled
        self.pageviews, self.rejects = [], 0
        self.taken_down = {}  # article id: since when that is known to have been applied, or None
        self.deleted = {}  # likewise, by reader
        self.rules = set()
        self._kafka, self._chance = kafka, random.Random(seed)
        self._events = iter(generate(seed, days=12, readers=1000).events())
        self._producer, self._failures = producer_for(kafka.servers), []
        self._views_of, self._published = defaultdict(list), []
        self._busy, self._ended = threading.Lock(), threading.Event()
        self.merges, self.conversions = {}, 0  # the account of each visitor
        self._shown, self._known_to_be_shown = set(), []
        for name in _ON_EVERY_PAGE:
            self._send("articles", name, {"article_id": name, "title": name})
        self._flush()
        self.sent.append(None)  # an impression that overtook their records would not hold them

    def run(self):
        while not self._ended.wait(_TICK_S):
            with self._busy:
                self._read_and_publish()
                if self._chance.random() < 0.08 and len(self.pageviews) > 200:
                    self._chance.choice([self._block, self._withdraw, self._delete, self._resend, self._spoil])()
                if self._chance.random() < 0.1 and len(self.pageviews) > 200:
                    self._chance.choice([self._log_in, self._subscribe])()
                self._producer.poll(0)

    def end(self):
        self._ended.set()
        self.join()

    @contextmanager
    def held(self):
        """Kafka has everything. What was taken down counts as applied once the block has ended."""
        with self._busy:
            self._flush()
            yield
            self.sent.append(None)
            self._known_to_be_shown = sorted(self._shown)
            for ledger in (self.taken_down, self.deleted):
                ledger.update({name: now_ms() for name, since_ms in ledger.items() if since_ms is None})

    def _flush(self):
        """What Kafka has refused is sent again, as a site would."""
        assert self._producer.flush(300) == 0
        if failures := self._failures:
            print(f"The site sends {len(failures)} messages again after {failures[0].error()}", flush=True)
            self._failures = []
            time.sleep(1)
            for message in failures:
                self._produce(message.topic(), message.key(), message.value())
            self._flush()

    def _produce(self, topic, key, value):
        self._producer.produce(topic, value, key, on_delivery=lambda error, sent: error and self._failures.append(sent))

    def _send(self, role, key, value):
        value = json.dumps(value) if isinstance(value, dict) else value
        self.sent.append((role, key, value))
        self._produce(getattr(self._kafka.topics, role), key, value)

    def _read_and_publish(self):
        wanted = len(self.pageviews) + _PAGEVIEWS_A_TICK
        while len(self.pageviews) < wanted and (event := next(self._events, None)):
            fields = json.loads(to_json(event))
            if "user_id" not in fields:
                self._published.append(event.article_id)
                self._send("articles", event.article_id, fields | {"published_at_ms": now_ms() - 1})
            elif event.user_id not in self.deleted:
                view = fields | {"timestamp_ms": now_ms(), "user_id": event.user_id}
                if self._chance.random() < 0.2:
                    view["recommendation_id"] = f"list {len(self.pageviews)}"
                    self._show(event.user_id, view["recommendation_id"])
                self._read(view)

    def _show(self, user_id, list_id):
        shown = {"recommendation_id": list_id, "user_id": user_id, "timestamp_ms": now_ms()}
        self._send("impressions", user_id, shown | {"article_ids": _ON_EVERY_PAGE})
        self._shown.add(user_id)

    def _read(self, view):
        self.pageviews.append(view)
        self._views_of[view["user_id"]].append(view)
        self._send("pageviews", view["user_id"], view)

    def _log_in(self):
        """The visitor's pages are their own, so that it does not matter under which id a read is counted."""
        visitor, account = f"visitor-{len(self.merges)}", self._being_read()["user_id"]
        if account in self.deleted or account in self.merges:
            return
        self.merges[visitor] = account
        self._show(visitor, f"list of {visitor}")
        for page in ("before", "after"):
            self._send("articles", name := f"{page}-{visitor}", {"article_id": name, "title": name})
            self._read({"user_id": visitor, "article_id": name, "timestamp_ms": now_ms()})
            self._send("merges", account, {"user_id": account, "from": visitor})

    def _subscribe(self):
        if self._known_to_be_shown and (user_id := self._chance.choice(self._known_to_be_shown)) not in self.deleted:
            self.conversions += 1
            for _ in range(2):
                self._send(
                    "conversions", user_id, {"user_id": user_id, "timestamp_ms": self.pageviews[-1]["timestamp_ms"]}
                )

    def _being_read(self):
        return self._chance.choice(self.pageviews[-50:])

    def _block(self):
        article_id = self._being_read()["article_id"]
        self.taken_down.setdefault(article_id, None)
        self.rules.add(f"legal {article_id}")
        self._send("rules", f"legal {article_id}", {"action": "block", "article_id": article_id})

    def _withdraw(self):
        article_id = self._being_read()["article_id"]
        self.taken_down.setdefault(article_id, None)
        self._send("articles", article_id, None)

    def _delete(self):
        self._flush()  # the promise is about the pageviews that Kafka has
        user_id = self._being_read()["user_id"]
        account = self.merges.get(user_id, user_id)
        for name in (account, *(visitor for visitor, own in self.merges.items() if own == account)):
            self.deleted.setdefault(name, None)
        self._send("deletions", user_id, {"user_id": user_id})

    def _resend(self):
        """As an open tab does, whether or not its reader has been deleted since."""
        gone = [user_id for user_id, since_ms in self.deleted.items() if since_ms]
        for user_id in (self._being_read()["user_id"], *self._chance.sample(gone, min(len(gone), 2))):
            self._send("pageviews", user_id, self._chance.choice(self._views_of[user_id]) | {"fraction_read": 1})

    def _spoil(self):
        """A value that is rejected, under the key of one that must stay."""
        for role, keys in (("rules", sorted(self.rules)), ("articles", self._published[-20:])):
            if keys:
                self._send(role, self._chance.choice(keys), "{not json")
                self.rejects += 1
