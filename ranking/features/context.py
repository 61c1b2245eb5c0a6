"""What the ranker is told about the reader and the moment, once for each list."""

import numpy as np

from ranking.arrays import Floats, kernel
from ranking.features.declaration import Features
from ranking.requests import NO_REQUEST, Requests, Views
from ranking.state.clock import DAY_MS, HOUR_MS, MINUTE_MS, SESSION_GAP_MS
from ranking.state.traits import DEVICE, ENGAGEMENT, REFERRER, SUBSCRIBER

CONTEXT = Features()
_HISTORY_LENGTH = CONTEXT.add("history_length")
_VISIT_LENGTH = CONTEXT.add("visit_length")
_SINCE_PREVIOUS = CONTEXT.add("since_previous")
_SINCE_LAST_VISIT = CONTEXT.add("since_last_visit")
_VISIT_DURATION = CONTEXT.add("visit_duration")
_CURRENT_AGE = CONTEXT.add("current_age")
_PREVIOUS_AGE = CONTEXT.add("previous_age")
_USUAL_AGE = CONTEXT.add("usual_age")
_FRESH_SHARE = CONTEXT.add("fresh_share")
_IS_REREAD = CONTEXT.add("is_reread")
_PREVIOUS_DEPTH = CONTEXT.add("previous_depth")
_TIME_OF_DAY_SINE = CONTEXT.add("time_of_day_sine")
_TIME_OF_DAY_COSINE = CONTEXT.add("time_of_day_cosine")
_USUAL_GAP = CONTEXT.add("usual_gap")
_CATEGORY_LOYALTY = CONTEXT.add("category_loyalty")
_ENGAGEMENT = CONTEXT.add("usual_reading_time")
_IS_SUBSCRIBER = CONTEXT.add("is_subscriber")
_CODE_BITS = 6
_DEVICE_BITS, _REFERRER_BITS = (
    min(CONTEXT.add(f"{trait}_bit_{bit}") for bit in range(_CODE_BITS)) for trait in ("device", "referrer")
)
_LOOK_BACK = 64


def describe_context(views: Views, requests: Requests) -> Floats:
    """[lists, context], each within a few units of zero."""
    out = np.zeros((len(requests.records), len(CONTEXT)), np.float32)
    _describe(requests, out)
    _describe_traits(views, out)
    return out


@kernel
def _describe_traits(views: Views, out: Floats) -> None:
    for i in range(len(views.article)):
        if views.request_index[i] != NO_REQUEST:
            row, traits = out[views.request_index[i]], views.traits.now[i]
            row[_ENGAGEMENT], row[_IS_SUBSCRIBER] = traits[ENGAGEMENT], traits[SUBSCRIBER]
            for bit in range(_CODE_BITS):
                row[_DEVICE_BITS + bit] = traits[DEVICE] >> bit & 1
                row[_REFERRER_BITS + bit] = traits[REFERRER] >> bit & 1


@kernel
def _log_minutes(duration_ms: float) -> float:
    return float(np.log(min(max(duration_ms, 0), 30 * DAY_MS) / MINUTE_MS + 0.1))


@kernel
def _describe(requests: Requests, out: Floats) -> None:
    reads, facts = requests.reads, requests.facts
    for index in range(len(requests.records)):
        request, row = requests.records[index], out[index]
        angle = 2 * np.pi * (request.now_ms % DAY_MS) / DAY_MS
        row[_TIME_OF_DAY_SINE], row[_TIME_OF_DAY_COSINE] = np.sin(angle), np.cos(angle)
        length = min(request.end - request.start, _LOOK_BACK)
        if length == 0:
            continue
        latest = reads[request.end - 1]
        visit_length, visit_start_ms, last_visit_ms = 0, latest.ms, 0
        onward, log_ages, fresh, gaps_ms, loyal = 1, 4.5, 0.5, 60_000.0, 0.3
        for back in range(length):
            read = reads[request.end - 1 - back]
            before = reads[request.end - 2 - back] if back + 1 < length else read
            gap_ms = read.ms - before.ms if back + 1 < length else DAY_MS * 30
            age_ms = read.ms - facts[read.article].born_ms
            if back < 2:
                row[_PREVIOUS_AGE if back else _CURRENT_AGE] = _log_minutes(age_ms)
            if back == 0:
                row[_SINCE_PREVIOUS] = _log_minutes(gap_ms)
            elif read.article == latest.article:
                row[_IS_REREAD] = 1
            if back == 1 and read.depth >= 0:
                row[_PREVIOUS_DEPTH] = 1 + read.depth
            if gap_ms <= SESSION_GAP_MS:
                onward += 1
                log_ages += _log_minutes(age_ms)
                fresh += age_ms < HOUR_MS
                gaps_ms += gap_ms
                loyal += facts[read.article].category == facts[before.article].category
            elif visit_length == 0:
                visit_length, visit_start_ms, last_visit_ms = back + 1, read.ms, read.ms - gap_ms
        row[_HISTORY_LENGTH], row[_VISIT_LENGTH] = np.log(request.end - request.start), np.log(visit_length)
        row[_SINCE_LAST_VISIT], row[_VISIT_DURATION] = (
            _log_minutes(visit_start_ms - last_visit_ms),
            _log_minutes(latest.ms - visit_start_ms),
        )
        row[_USUAL_AGE], row[_FRESH_SHARE] = log_ages / onward, fresh / onward
        row[_USUAL_GAP], row[_CATEGORY_LOYALTY] = _log_minutes(gaps_ms / onward), loyal / onward
