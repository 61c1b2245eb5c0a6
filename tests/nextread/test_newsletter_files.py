from contextlib import closing

import pytest

from messages.errors import UserError
from messages.parsing.settings import InputSettings
from nextread.newsletter.files import as_text, as_written
from nextread.newsletter.recipients import Recipients


@pytest.mark.parametrize("cell", ["=1+1", "+1", "-1", "@x", " =1", "\t1", "\r1", "'=1", "＝1"])
def test_a_formula_gets_an_apostrophe_that_can_be_taken_off_again(cell):
    assert (as_text(cell), as_written(f"'{cell}")) == (f"'{cell}", cell)


def test_other_text_stays_as_it_is():
    assert [as_written(as_text(cell)) for cell in ("'Tis the season", "a=b")] == ["'Tis the season", "a=b"]


def test_a_failed_export_of_ids_or_mails_is_refused(tmp_path):
    (ids := tmp_path / "ids.csv").write_text("user_id\n")
    (sent := tmp_path / "sent.csv").write_text("user_id,article_id\n,a\n")
    with closing(Recipients()) as recipients:
        with pytest.raises(UserError, match="no reader's id"):
            recipients.add_files([str(ids)], InputSettings())
        with pytest.raises(UserError, match="a mail without a user_id"):
            recipients.add_earlier_mails([str(sent)])
