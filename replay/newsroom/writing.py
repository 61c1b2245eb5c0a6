"""Headlines and teasers. A topic shows in their words and in no field, so only a model that reads can find it."""

from importlib.resources import files
from random import Random

import msgspec

_FOLLOW_UPS = (
    "What we know so far about {subject}",
    "Five questions about {subject}, answered",
    "{voices} speak out on {subject}",
    "Analysis: what comes after {subject}",
    "In pictures: {subject}",
    "{voices} are divided over {subject}",
    "The story behind {subject}",
    "Why people are still talking about {subject}",
    "Timeline: {subject}",
    "A closer look at {subject}",
)
_TEASERS = (
    "{voices} are following {subject} closely. Much of the talk is about {term} and {other_term}.",
    "We report on {subject}, from {term} to {other_term}. {voices} give their view.",
    "{voices} tell us how they see {subject}, and why they keep coming back to {term} and {other_term}.",
    "After the news of {subject}, attention turns to {term}. {voices} also point to {other_term}.",
)


class Topic(msgspec.Struct, frozen=True):
    category: str
    name: str
    voices: list[str]
    terms: list[str]
    stories: list[str]


def load_topics() -> list[Topic]:
    text = files("replay.newsroom").joinpath("topics.toml").read_bytes()
    return msgspec.toml.decode(text, type=dict[str, list[Topic]])["topics"]


def write_story(random: Random, topic: Topic, story: str, town: str, length: int) -> list[tuple[str, str]]:
    """The title and teaser of each of the story's articles."""
    opening, subject = story.format(town=town, number=random.randrange(120, 900, 10)).split(" | ")
    texts = []
    for headline in (opening, *random.sample(_FOLLOW_UPS, length - 1)):
        term, other_term = random.sample(topic.terms, 2)
        parts = {"subject": subject, "voices": random.choice(topic.voices), "term": term, "other_term": other_term}
        texts.append((headline.format_map(parts), random.choice(_TEASERS).format_map(parts)))
    return texts
