import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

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


def as_released(data):
    """How version 0.1.0 read a file."""
    try:
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("latin-1")


def files_naming(names):
    templates = [
        "%s",
        "model: %s/arm.xml\r\n",
        "# %s\nseed: 1\n",
        '[package]\nname = "%s"\n',
        '[{"name": "%s", "pos": [0.1, 2]}]',
        "v 0.1 0.2 0.3\n" * 1000 + "o %s\nf 1 2 3\n",
        '<?xml version="1.0" encoding="utf-8"?><mujoco model="%s"/>',
        '<?xml version="1.0" encoding="Shift_JIS"?><robot name="%s"/>',
    ]
    return st.builds(str.__mod__, st.sampled_from(templates), names)


ANY_NAMES = st.text(st.characters(codec="utf-8", min_codepoint=32, exclude_characters="\ufeff"))
WESTERN_NAMES = st.text(st.sampled_from("abc XYZ_1éèàçñöüßÅØÉÃÂµ°²±\xa0"), max_size=12)


@pytest.fixture(scope="module")
def read_bytes(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "file"

    def read(data):
        path.write_bytes(data)
        return read_text(path)

    return read


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")],
)
@settings(max_examples=200)
@given(text=files_naming(ANY_NAMES | WESTERN_NAMES))
def test_unicode_is_never_misread(read_bytes, mark, encoding, text):
    data = (mark + text).encode(encoding)
    assert read_bytes(data) == text == as_released(data)


@settings(max_examples=300)
@given(text=files_naming(WESTERN_NAMES))
def test_latin_1_is_read_as_the_release_read_it(read_bytes, text):
    data = text.encode("latin-1")
    assert read_bytes(data) == as_released(data)


@pytest.mark.parametrize("template", [b"# %c\nseed: 1\n", b"seed: 1  # %c"])
def test_a_stray_byte_leaves_the_rest_alone(read_bytes, template):
    for byte in range(128, 256):
        text = read_bytes(template % byte)
        assert text.encode("ascii", "replace") == template % ord("?")


def test_the_punctuation_and_letters_of_windows_1252_are_read(read_bytes):
    text = "# “Œuvre” – 5 €…\nname: Škoda"
    assert read_bytes(text.encode("windows-1252")) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_empty_file_is_read_without_a_warning(read_bytes, caplog, encoding):
    assert read_bytes("".encode(encoding)) == ""
    assert not caplog.records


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
