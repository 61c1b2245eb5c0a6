"""No article is in more than a share of the mails. It is spread over them all, and does not go to the first readers."""

import math
from collections import Counter

from messages.events import stable_key
from messages.recommendations import Recommendation


class ShareCap:
    def __init__(self, share: float, mails: int) -> None:
        self.counts: Counter[str] = Counter()  # without pins, which an editor wants in every mail
        self._share = share
        self._most = max(math.floor(share * mails + 1e-9), 1)
        self._taken = 0

    def resting(self) -> list[int]:
        """The keys of the articles that are ahead of their share."""
        limit = min(math.floor(self._share * self._taken) + 1, self._most)
        return [stable_key(name) for name, count in self.counts.items() if count >= limit] if self._share < 1 else []

    def takes(self, mail: Recommendation) -> bool:
        """False if it was made before one of its articles had reached the cap."""
        listed = [item.article_id for item in mail.items if item.reason != "pinned"]
        if any(self.counts[name] >= self._most for name in listed):
            return False
        self.counts.update(listed)
        self._taken += 1
        return True
