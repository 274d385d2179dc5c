import pytest

from foretype.errors import UsageError
from foretype.text import decode_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("comment", ["# response encoding: latin1", "# encoding: base64", "# coding: nothing"])
def test_a_comment_that_names_an_encoding_is_only_text(comment, encoding):
    text = f"{comment}\ncity = 'Besançon'\n"
    assert decode_text(text.encode(encoding), "geo.py") == text


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_another_encoding_is_refused_with_the_cure(encoding):
    with pytest.raises(UsageError, match=r"geo\.py is not UTF-8 text\. Save it as UTF-8\."):
        decode_text("# coding: latin-1\ncity = 'Besançon'\n".encode(encoding), "geo.py")
