"""The candidate sources and the groups of features, in the order in which they run. Snapshots hold their keys."""

from ranking.features import (
    audience,
    co_reading,
    engagement,
    freshness,
    id_vectors,
    labels,
    page_order,
    popularity,
    skips,
    taste,
    transitions,
)
from ranking.features.declaration import FeatureGroup, Features
from ranking.sources import free_articles, ignored, links, neighbours, newest, other_categories, popular, promoted
from ranking.sources.protocol import CandidateSource

SOURCES: dict[str, type[CandidateSource]] = {
    "popular": popular.Popular,
    "newest": newest.Newest,
    "promoted": promoted.Promoted,
    "other_categories": other_categories.OtherCategories,
    "free_articles": free_articles.FreeArticles,
    "ignored": ignored.Ignored,
    "neighbours": neighbours.TextNeighbours,
    "links": links.Links,  # last, as it takes the room that is left and describes every candidate
}
FEATURE_GROUPS: dict[str, type[FeatureGroup]] = {
    "popularity": popularity.Popularity,
    "freshness": freshness.Freshness,
    "skips": skips.Skips,
    "taste": taste.Taste,
    "transitions": transitions.Transitions,
    "co_reading": co_reading.CoReading,
    "audience": audience.Audience,
    "id_vectors": id_vectors.IdVectors,
    "labels": labels.Labels,
    "engagement": engagement.Engagement,
    "page_order": page_order.PageOrder,
}
BUILT_IN = Features.joined(*(kind.features for kinds in (SOURCES, FEATURE_GROUPS) for kind in kinds.values()))
