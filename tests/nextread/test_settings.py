import pytest

from messages.errors import UserError
from nextread.settings import load_settings


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_environment_overrides_the_file(tmp_path, monkeypatch):
    (tmp_path / "nextread.toml").write_bytes(b'\xef\xbb\xbf[kafka]\r\ngroup = "file"\r\npartitions = 3\r\n')
    monkeypatch.setenv("NEXTREAD_KAFKA__GROUP", "007")
    monkeypatch.setenv("NEXTREAD_TRAINING__RANKER__HIDDEN", "[8, 4]")
    settings = load_settings()
    assert (settings.kafka.group, settings.kafka.partitions, settings.training.ranker.hidden) == ("007", 3, (8, 4))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[kafka]\ngrup = 'x'", "unknown field `grup`"),
        ("[training]\nevery_hours = 48", "training.every_hours"),
        ("[service]\nstrategy = 'best'", "'best'"),
        ("[site]\norigins = ['https://news.example/sport']", "not an origin: write one like https://news.example"),
        ("[http]\nallowed_origins = ['*']", "not an origin"),
        ("[http]\nallowed_origins = ['https://news example']", "not an origin"),
        ("[site]\nfeeds = ['file:///etc/passwd']", "begins with https://"),
        ("[kafka", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, complaint):
    (tmp_path / "nextread.toml").write_text(text)
    with pytest.raises(UserError, match=complaint):
        load_settings()


def test_origins_are_spelled_as_browsers_send_them(tmp_path):
    (tmp_path / "nextread.toml").write_text("[site]\norigins = ['https://Bücher.example:443/', 'http://[::1]:8000']")
    assert load_settings().site.origins == ("https://xn--bcher-kva.example", "http://[::1]:8000")


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("NEXTREAD_KAFKA__PARTITIONS", "many")
    with pytest.raises(UserError, match="NEXTREAD_KAFKA__PARTITIONS"):
        load_settings()


def test_a_named_file_must_exist(monkeypatch):
    monkeypatch.setenv("NEXTREAD_CONFIG", "absent.toml")
    with pytest.raises(UserError, match=r"absent\.toml"):
        load_settings()
