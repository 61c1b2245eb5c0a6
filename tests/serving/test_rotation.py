from messages.events import Article, Impression, Rule
from ranking.state.clock import DAY_MS
from tests.desk import NOON_MS, numbers, view

TEN = list(range(10))


def test_five_unopened_impressions_make_room_for_the_next_ten(desk):
    desk.publish(40)
    desk.show("reader", TEN, times=4)
    assert desk.ask(user_id="reader") == TEN
    desk.show("reader", TEN)
    assert desk.ask(user_id="reader") == desk.listed() == list(range(10, 20))
    assert desk.ask(user_id="another") == TEN


def test_a_reader_who_ignores_thirty_lists_sees_sixty_articles(desk):
    desk.publish(300)
    seen = set()
    for _ in range(30):
        seen.update(listed := desk.ask(user_id="reader"))
        desk.show("reader", listed)
    assert seen == set(range(60))


def test_few_articles_take_turns_and_the_list_stays_full(desk):
    desk.publish(15)
    desk.show("reader", TEN, times=5)
    second = desk.ask(user_id="reader")
    assert second == [10, 11, 12, 13, 14, 0, 1, 2, 3, 4]
    desk.show("reader", second, times=5)
    assert sorted(desk.ask(user_id="reader")) == list(range(5, 15))


def test_repeats_old_showings_and_pins_do_not_rotate(desk):
    desk.publish(12)
    desk.send(*[Impression("same", "reader", NOON_MS, article_ids=("0",))] * 5, Rule("lead", "pin", "2"))
    desk.show("reader", [1], times=5, at_ms=NOON_MS - 8 * DAY_MS)
    desk.show("reader", [2, 3], times=5)
    assert desk.ask(user_id="reader", limit=4) == [2, 0, 1, 4]
    desk.set(rotate_after=0)
    assert desk.ask(user_id="reader", limit=4) == [2, 0, 1, 3]


def test_a_list_knows_only_the_impressions_before_it_in_its_batch(desk):
    desk.publish(3)
    shown = [Impression(str(n), "reader", NOON_MS, article_ids=("0", "3")) for n in range(5)]
    later = Article("3", published_at_ms=NOON_MS - 1)
    messages = desk.send(view("reader", "x"), *shown, later, view("reader", "y", NOON_MS + 1))
    assert [*map(numbers, messages)] == [[0, 1, 2], [3, 1, 2, 0]]
