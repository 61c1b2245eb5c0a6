"""One morning on a site, as each tracker would record it."""

import json
from datetime import UTC, datetime

from messages.events import Article, Pageview

MS = 1_710_389_580_000  # 2024-03-14T04:13:00Z
SITE = "https://news.example"
ARTICLES = [Article("otters", url=f"{SITE}/otters"), Article("quay", url=f"{SITE}/quay/")]
# Seconds, kind, login, cookie, path. The pings are of a tracker with a heartbeat of ten seconds.
MORNING = [
    (0, "view", None, "c1", "/otters?utm_source=mail&fbclid=" + "x" * 300),
    (10, "ping", None, "c1", "/otters?utm_source=mail"),
    (12, "view", "r2", "c2", "/"),
    (15, "view", "r2", "c2", "/sport"),
    (20, "ping", None, "c1", "/otters#comments"),
    (21, "other", None, "c1", "/otters"),
    (30, "view", "r2", "c2", "/quay"),
    (200, "ping", None, "c1", "/otters"),
    (210, "ping", None, "c3", "/quay"),
    (220, "view", "undefined", "c1", "/quay/#top"),
]
VIEWS = [Pageview("c1", "otters", MS), Pageview("r2", "quay", MS + 30_000), Pageview("c1", "quay", MS + 220_000)]


def _moment(start_ms, seconds):
    return datetime.fromtimestamp(start_ms // 1000 + seconds, UTC)


def snowplow(start_ms=MS):
    kinds = {"view": "page_view", "ping": "page_ping", "other": "unstruct"}
    return [
        {"event": kinds[kind], "collector_tstamp": f"{_moment(start_ms, seconds + 2):%F %T}"}
        | {"derived_tstamp": f"{_moment(start_ms, seconds):%F %T}.000", "user_id": login, "domain_userid": cookie}
        | {"page_url": SITE + path, "page_title": '"Otters" are back'}
        for seconds, kind, login, cookie, path in MORNING
    ]


def snowplow_lines(start_ms=MS):
    names = {4: "collector_tstamp", 6: "event", 13: "user_id", 16: "domain_userid", 30: "page_url", 31: "page_title"}
    names[125] = "derived_tstamp"
    return ["\t".join(row.get(names.get(place)) or "" for place in range(1, 132)) for row in snowplow(start_ms)]


def ga4():
    def parameter(key, text=None, number=None):
        return {"key": key, "value": {"string_value": text, "int_value": number}}

    kinds = {"view": "page_view", "ping": "user_engagement", "other": "click"}
    return [
        {"event_name": kinds[kind], "event_timestamp": (MS + seconds * 1000) * 1000 + 7, "user_id": login}
        | {"user_pseudo_id": cookie, "device": {"category": None, "language": "da"}}
        | {
            "event_params": [parameter("ga_session_id", number=5), parameter("page_location", SITE + path)]
            + [parameter("engagement_time_msec", number=10_000)] * (kind == "ping")
        }
        for seconds, kind, login, cookie, path in MORNING
    ]


def segment():
    return [
        {"type": "page" if kind == "view" else "track", "timestamp": _moment(MS, seconds).isoformat()}
        | {"anonymousId": cookie, "context": {"page": {"url": SITE + path}}, "properties": {"title": "News"}}
        | ({"userId": login} if login else {})
        for seconds, kind, login, cookie, path in MORNING
    ]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)
