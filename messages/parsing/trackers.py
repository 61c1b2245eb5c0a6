"""How well-known trackers name their fields and their kinds of event."""

from typing import Literal, NamedTuple

TrackerName = Literal["snowplow", "ga4", "segment"]


class Tracker(NamedTuple):
    """A filter goes from a column to a regular expression for its value, where a missing value is empty."""

    columns: dict[str, str]  # as in a mapping
    pageview_filter: dict[str, str]
    ping_filter: dict[str, str]
    marks: tuple[str, ...] = ()  # columns that give it away
    header: tuple[str, ...] = ()  # of its tab-separated form, which comes without one


_SNOWPLOW_POSITIONS = {
    1: "app_id",
    2: "platform",
    4: "collector_tstamp",
    6: "event",
    13: "user_id",
    16: "domain_userid",
    18: "network_userid",
    20: "geo_region",
    30: "page_url",
    32: "page_referrer",
    34: "page_urlhost",
    53: "contexts",
    102: "dvce_type",
    125: "derived_tstamp",
}
_GA4_ENGAGEMENT = "event_params.engagement_time_msec|param_engagement_time_msec|engagement_time_msec"

TRACKERS: dict[TrackerName | None, Tracker] = {
    # Even where no tracker is named, its other events must not pass for pageviews.
    None: Tracker(
        {},
        {"event|event_name": "(?!(page_ping|struct|unstruct|user_engagement|scroll|session_start|first_visit)$).*"},
        {},
    ),
    "snowplow": Tracker(
        {
            "user_id": "user_id|domain_userid|network_userid",
            "timestamp": "derived_tstamp|collector_tstamp",
            "device": "dvce_type",
            "referrer": "page_referrer",
            "region": "geo_region",
        },
        {"event|event_name": "page_view|"},
        {"event|event_name": "page_ping"},
        ("domain_userid", "collector_tstamp"),
        tuple(_SNOWPLOW_POSITIONS.get(position, f"#{position}") for position in range(1, 132)),
    ),
    # With the names of Fivetran's flattened copy.
    "ga4": Tracker(
        {
            "user_id": "user_id|user_pseudo_id",
            "url": "event_params.page_location|param_page_location|page_location",
            "timestamp": "event_timestamp",
            "engaged_s": _GA4_ENGAGEMENT,
            "device": "device.category",
            "referrer": "event_params.page_referrer|param_page_referrer|page_referrer",
            "region": "geo.region",
        },
        {"event_name|name": "page_view|"},
        {_GA4_ENGAGEMENT: ".+"},
        ("user_pseudo_id",),
    ),
    # A warehouse's `pages` table has no `type`, unless the site has a property of that name.
    "segment": Tracker(
        {
            "user_id": "userId|anonymousId",
            "url": "properties.url|url|context.page.url|properties.path|path",
            "timestamp": "timestamp|originalTimestamp|receivedAt",
            "referrer": "properties.referrer|referrer|context.page.referrer",
        },
        {"type": "(?!(track|identify|screen|group|alias)$).*"},
        {},
        ("anonymousId",),
    ),
}
