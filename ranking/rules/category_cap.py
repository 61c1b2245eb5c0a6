"""No more than so many items of one category. Articles without a category have no cap."""

from ranking.arrays import Records, Rows, kernel


@kernel
def exceeds_cap(facts: Records, cap: int, article: int, listed: Rows, count: int) -> bool:
    category, alike = facts[article].category, 0
    for k in range(count if cap and category else 0):
        alike += facts[listed[k]].category == category
    return 0 < cap <= alike
