import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tenonlab.base.errors import FileError
from tenonlab.base.files import atomic_path, cached, check_version, read_text, write_text


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_text(path := tmp_path / "note.txt", "old")
    with pytest.raises(OSError, match="full"), atomic_path(path) as partial:
        partial.write_text("ne")
        raise OSError("full")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("note.txt", "old")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_text_is_read_however_it_was_saved(tmp_path, encoding):
    (path := tmp_path / "a.yaml").write_text("name: pièce", encoding=encoding)
    assert read_text(path) == "name: pièce"


def test_a_cache_entry_is_written_once_in_parallel_and_again_when_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("TENONLAB_CACHE", str(tmp_path))
    writes = []

    def write(path):
        writes.append(time.sleep(0.05))
        path.write_text("42")

    def fetch(_=None):
        return cached("numbers/answer", write, lambda path: int(path.read_text()))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fetch, range(4))) == [42] * 4
    assert len(writes) == 1
    (tmp_path / "numbers/answer").write_text("4?")
    assert (fetch(), len(writes)) == (42, 2)


@pytest.mark.parametrize(
    ("version", "message"), [(None, "no Tenon Lab format version"), (2, "Upgrade")]
)
def test_an_unknown_format_is_refused(tmp_path, version, message):
    with pytest.raises(FileError, match=message):
        check_version(tmp_path, version, supported=1)
