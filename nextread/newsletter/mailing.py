"""Asks the workers for the readers and their lists, a few at a time, so that live lists pass in between."""

import asyncio
import secrets
from collections import deque
from collections.abc import Callable
from itertools import count, islice, takewhile

import msgspec
from msgspec.structs import replace

from messages.queries import ActiveReadersQuery, Answer, ListQuery
from messages.recommendations import Recommendation
from messages.replies import ActiveReaders
from nextread.newsletter.files import Write
from nextread.newsletter.recipients import Recipients
from nextread.newsletter.share_cap import ShareCap
from nextread.web.workers import Workers

QUERIES_AT_ONCE = 48  # a few milliseconds of a worker's time
_ROUNDS_UNDER_WAY = 3
_SHARE_OF_THE_CAP_AT_ONCE = 1 / 16
_decode = msgspec.json.Decoder(Recommendation).decode
_Recipient = tuple[str, list[int]]


async def add_active_readers(workers: Workers, recipients: Recipients, since_ms: int, until_ms: int) -> None:
    for shard in takewhile(lambda shard: shard < workers.shard_count, count()):  # known after the first answer
        start: str | None = ""
        while start is not None:
            answer = await workers.ask(
                ActiveReadersQuery(shard=shard, since_ms=since_ms, until_ms=until_ms, start=start)
            )
            found = msgspec.json.decode(answer.body, type=ActiveReaders)
            recipients.add(found.user_ids)
            start = found.next


async def write_mails(
    workers: Workers,
    recipients: Recipients,
    pattern: ListQuery,
    max_share: float,
    write: Write,
    on_progress: Callable[[int], object],
) -> dict[str, int]:
    """Returns some counts."""
    total, fresh, short = len(recipients), recipients.each(), 0
    cap, again = ShareCap(max_share, total), list[_Recipient]()
    size = max(min(int(total * max_share * _SHARE_OF_THE_CAP_AT_ONCE), QUERIES_AT_ONCE), 1)
    under_way: deque[tuple[list[_Recipient], asyncio.Future[list[Answer]]]] = deque()

    def ask(user_id: str, left_out: list[int]) -> ListQuery:
        return replace(pattern, user_id=user_id, recommendation_id=secrets.token_hex(16), excluded=left_out)

    while True:
        while len(under_way) < _ROUNDS_UNDER_WAY and (group := again + list(islice(fresh, max(size - len(again), 0)))):
            again, resting = [], cap.resting()
            answers = asyncio.gather(*(workers.ask(ask(user_id, sent + resting)) for user_id, sent in group))
            under_way.append((group, answers))
        if not under_way:
            return {"mails": total, "short": short, "with_the_top_article": max(cap.counts.values(), default=0)}
        group, answers = under_way.popleft()
        mails = []
        for recipient, answer in zip(group, await answers, strict=True):
            if cap.takes(mail := _decode(answer.body)):
                mails.append(mail)
            else:
                again.append(recipient)
        write(mails)
        short += sum(len(mail.items) < pattern.limit for mail in mails)
        on_progress(len(mails))
