import time

import pytest

from serving.text.words import plain_text, words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Größere STRASSE, größere Straße: „Bundes\u00adtag“", "grössere strasse grössere strasse bundestag"),
        ("Åbner op: Søren's æble-ø", "åbner op søren s æble ø"),
        ("Eleic\u0327a\u0303o em São Paulo!", "eleição em são paulo"),
        ("家乡成“康居”，新５Ｇ手机", "家乡 乡成 康居 新 5g 手机"),
        ("<p class='x'>K&ouml;ln</p><p><b>B</b>onn<script>var x</script><!-- note --></p>", "köln bonn"),
        ("if x<y then &aring;", "if x y then å"),
        ("<p>if x<y then</p><p>a > b</p> or b<c too", "if x y then a b or b c too"),
        ("<a title='a > b' href=x>link</a><br>next<style>p {}</style>", "link next"),
        ("<p>start</p><img src='data:" + "A" * 20_000 + "'>", "start"),
        ("3 < 5 and 7 > 2", "3 5 and 7 2"),
        ("&#" + "9" * 5000 + "; ok", "ok"),
        ("… — 🙂\ufe0f", ""),
        ("", ""),
        (None, ""),
    ],
    ids=range(14),
)
def test_words(text, expected):
    assert words(text, 50) == expected.split()


def test_the_limit_counts_tokens_of_any_script():
    assert words("a b c d", 2) == ["a", "b"]
    assert words("a 一二三四五", 3) == ["a", "一二", "二三"]


@pytest.mark.parametrize(
    "piece", ["Wort ", "语", "<a ", "<", "<!--", "<script ", "&", "<b x", "<b>", "<div>", "<table><td>"]
)
def test_a_huge_body_costs_no_more_than_its_start(piece):
    body = piece * 5_000_000
    started = time.process_time()
    assert len(words(body, 100)) <= 100
    assert len(plain_text(body, 500)) <= 500
    assert time.process_time() - started < 0.2


def test_plain_text_keeps_case_and_punctuation():
    assert plain_text("<h1>Köln &amp; Bonn</h1>\n<p>Ja,&nbsp;gut.</p>", 100) == "Köln & Bonn Ja, gut."
    assert plain_text("<p>Köln und Bonn</p>", 5) == "Köln"
    assert plain_text(None, 5) == ""
