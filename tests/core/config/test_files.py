import codecs
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clenvs import ConfigError
from clenvs.core.config.files import read_file

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "suite.toml"

    def read(raw):
        path.write_bytes(raw)
        return read_file(path)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "big-endian"])
@given(label=st.text(st.characters(categories=["L", "N", "P", "Sc"]), max_size=8))
def test_unicode_is_read_as_written(read, encoding, label):
    text = f"label = {json.dumps(label, ensure_ascii=False)}"
    is_big = encoding == "big-endian"
    raw = codecs.BOM_UTF16_BE + text.encode("utf-16-be") if is_big else text.encode(encoding)
    assert read(raw) == {"label": label}


@pytest.mark.parametrize("escaped", [True, False])
@pytest.mark.parametrize("label", ["café", "a\ufffdb"])
def test_an_escape_or_a_real_replacement_character_is_no_fault(read, label, escaped):
    assert read(f"label = {json.dumps(label, ensure_ascii=escaped)}".encode()) == {"label": label}


@pytest.mark.parametrize("encoding", ["cp1251", "shift_jis", "gbk", "koi8-r"])
def test_a_comment_may_be_in_any_encoding(read, encoding):
    assert read("# опыт\nseeds = 4".encode(encoding)) == {"seeds": 4}


@pytest.mark.parametrize("label", ["café", "größe", "€5", "naïve", "½"])
def test_a_western_windows_file_is_read_and_says_how(read, label):
    with pytest.warns(UserWarning, match=f"not UTF-8.*'{label}'"):
        assert read(f'label = "{label}"'.encode("cp1252")) == {"label": label}


@pytest.mark.parametrize(("label", "encoding"), [("опыт", "cp1251"), ("łódź", "cp1250")])
def test_another_code_page_is_not_garbled_in_silence(read, label, encoding):
    with pytest.warns(UserWarning, match="is not UTF-8.*save the file as UTF-8"):
        read(f'label = "{label}"'.encode(encoding))


@pytest.mark.parametrize(
    "raw",
    [
        'label = "、あ"'.encode("shift_jis"),
        'label = "a\ud800b"'.encode("utf-16", "surrogatepass"),
        b"\0\1\2\3" * 9,
    ],
)
def test_bytes_that_mean_nothing_are_refused_with_the_cure(read, raw):
    with pytest.raises(ConfigError, match=r"save (it|the file) as UTF-8"):
        read(raw)
