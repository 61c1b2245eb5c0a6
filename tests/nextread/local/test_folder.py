import subprocess
import sys

import pytest

from messages.errors import UserError
from nextread.local.folder import DataFolder


def test_endpoints_can_be_read_only_while_the_service_runs(tmp_path):
    reader = DataFolder(tmp_path / "data")
    with pytest.raises(UserError, match="not running"):
        reader.read_endpoints()
    assert not reader.path.exists()
    with DataFolder(reader.path) as folder:
        assert folder.models.is_dir()
        folder.write_endpoints({"kafka": "a:1"})
        folder.write_endpoints({"kafka": "a:2"})
        assert reader.read_endpoints() == {"kafka": "a:2"}
    with pytest.raises(UserError, match="not running"):
        reader.read_endpoints()


def test_a_second_service_is_refused_until_the_first_is_killed(tmp_path):
    code = f"""
import pathlib, time
from nextread.local.folder import DataFolder
with DataFolder(pathlib.Path({str(tmp_path)!r})) as folder:
    folder.write_endpoints({{"kafka": "a:1"}})
    print(flush=True)
    time.sleep(600)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as first:
        try:
            first.stdout.readline()
            with pytest.raises(UserError, match="already running"), DataFolder(tmp_path):
                pass
            assert DataFolder(tmp_path).read_endpoints() == {"kafka": "a:1"}
        finally:
            first.kill()
    with pytest.raises(UserError, match="not running"):
        DataFolder(tmp_path).read_endpoints()
    with DataFolder(tmp_path), pytest.raises(UserError, match="not running"):
        DataFolder(tmp_path).read_endpoints()


@pytest.mark.parametrize(
    ("name", "complaint"), [("nextread-format", "upgrade nextread"), ("thesis.tex", "holds other files")]
)
def test_a_newer_or_foreign_folder_is_refused_untouched(tmp_path, name, complaint):
    (tmp_path / name).write_text("2\n")
    with pytest.raises(UserError, match=complaint), DataFolder(tmp_path):
        pass
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_file_is_not_a_data_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="Cannot use"), DataFolder(tmp_path / "file"):
        pass
