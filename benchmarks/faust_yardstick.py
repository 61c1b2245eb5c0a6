"""A Faust agent as its manual would have it: `python -m benchmarks.faust_yardstick KAFKA_JSON WARM_UNTIL_MS ARTICLES`.

With no articles it sends a fixed list. Otherwise it scores that many for each pageview, the published way.
"""

import asyncio
import sys
from typing import Any

import faust
import msgspec
import uvloop

from streams.kafka.clients import KafkaSettings

_HISTORY = 50
_FIXED_LIST = [{"article_id": f"article-{place}", "score": 1 / place} for place in range(1, 11)]


async def serve(kafka: KafkaSettings, warm_until_ms: int, articles: int) -> None:
    top_ten = None
    if articles:
        from benchmarks.published_mars import top_ten_of

        top_ten = top_ten_of(articles)
    app = faust.App(
        kafka.group,
        broker=f"kafka://{kafka.servers}",
        topic_partitions=kafka.partitions,
        producer_linger=0,
        web_enabled=False,
    )
    histories = app.Table("reads", default=list)
    lists = app.topic(kafka.topics.recommendations)

    @app.agent(app.topic(kafka.topics.pageviews))
    async def recommend(pageviews: Any) -> None:
        async for view in pageviews:
            user_id = view["user_id"]
            history = histories[user_id] = [*histories[user_id], view["article_id"]][-_HISTORY:]
            if view["timestamp_ms"] > warm_until_ms:
                answered = {name: view[name] for name in ("user_id", "article_id", "timestamp_ms")}
                await lists.send(key=user_id, value=answered | {"items": top_ten(history) if top_ten else _FIXED_LIST})

    await app.start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(serve(msgspec.json.decode(sys.argv[1], type=KafkaSettings), int(sys.argv[2]), int(sys.argv[3])))
