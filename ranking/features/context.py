"""What the ranker is told about the reader and the moment, once for each list."""

import numpy as np

from ranking.arrays import Floats, kernel
from ranking.requests import Requests
from ranking.state.clock import DAY_MS, HOUR_MS, MINUTE_MS, SESSION_GAP_MS

CONTEXT = (
    *("history_length", "visit_length", "since_previous", "since_last_visit", "visit_duration"),
    *("current_age", "previous_age", "usual_age", "fresh_share", "is_reread", "previous_depth"),
    *("time_of_day_sine", "time_of_day_cosine", "usual_gap", "category_loyalty"),
)
_LOOK_BACK = 64


def describe_context(requests: Requests) -> Floats:
    """[lists, context], each within a few units of zero."""
    out = np.zeros((len(requests.records), len(CONTEXT)), np.float32)
    _describe(requests, out)
    return out


@kernel
def _log_minutes(duration_ms: float) -> float:
    return float(np.log(min(max(duration_ms, 0), 30 * DAY_MS) / MINUTE_MS + 0.1))


@kernel
def _describe(requests: Requests, out: Floats) -> None:
    reads, facts = requests.reads, requests.facts
    for index in range(len(requests.records)):
        request, row = requests.records[index], out[index]
        angle = 2 * np.pi * (request.now_ms % DAY_MS) / DAY_MS
        row[11], row[12] = np.sin(angle), np.cos(angle)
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
                row[5 + back] = _log_minutes(age_ms)
            if back == 0:
                row[2] = _log_minutes(gap_ms)
            elif read.article == latest.article:
                row[9] = 1
            if back == 1 and read.depth >= 0:
                row[10] = 1 + read.depth
            if gap_ms <= SESSION_GAP_MS:
                onward += 1
                log_ages += _log_minutes(age_ms)
                fresh += age_ms < HOUR_MS
                gaps_ms += gap_ms
                loyal += facts[read.article].category == facts[before.article].category
            elif visit_length == 0:
                visit_length, visit_start_ms, last_visit_ms = back + 1, read.ms, read.ms - gap_ms
        row[0], row[1] = np.log(request.end - request.start), np.log(visit_length)
        row[3], row[4] = _log_minutes(visit_start_ms - last_visit_ms), _log_minutes(latest.ms - visit_start_ms)
        row[7], row[8] = log_ages / onward, fresh / onward
        row[13], row[14] = _log_minutes(gaps_ms / onward), loyal / onward
