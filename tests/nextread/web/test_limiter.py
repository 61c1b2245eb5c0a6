import pytest
from aiohttp.test_utils import make_mocked_request

from nextread.web.replies import Refusal
from nextread.web.settings import SiteSettings
from nextread.web.widget.gate import Gate
from nextread.web.widget.limiter import RateLimiter


def test_a_limit_ends_with_its_minute():
    limiter = RateLimiter()
    for now_s in (60, 70):
        limiter.admit("caller", 2, "requests", now_s)
    with pytest.raises(Refusal) as refusal:
        limiter.admit("caller", 2, "requests", 100.5)
    assert (refusal.value.status, refusal.value.headers) == (429, {"Retry-After": "20"})
    limiter.admit("caller", 2, "requests", 120)


@pytest.mark.parametrize(
    ("first", "second", "are_one"),
    [
        (("203.0.113.1", "198.51.100.1"), ("203.0.113.1", "198.51.100.2"), True),  # no proxy of ours said so
        (("10.0.0.1", "198.51.100.1"), ("10.0.0.1", "198.51.100.2"), False),
        (("10.0.0.1", "198.51.100.1:50001"), ("::ffff:198.51.100.1", ""), True),
        (("::1", "[2001:db8::1]:443"), ("2001:db8::2", ""), True),
        (("2001:db8:0:1::1", ""), ("2001:db8::1", ""), False),
    ],
)
def test_who_counts_as_one_caller(first, second, are_one):
    gate = Gate(SiteSettings(), "secret")
    one, other = (
        gate.caller(make_mocked_request("POST", "/", {"X-Forwarded-For": forwarded}).clone(remote=peer))
        for peer, forwarded in (first, second)
    )
    assert (one == other) == are_one
