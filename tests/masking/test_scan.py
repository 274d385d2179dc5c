"""What counts as a secret. The lines in the fixtures are templates for `drawn`, in which `⏎` is a line break."""

import random

import pytest

from foretype.masking import scan
from foretype.masking.masks import Masks
from foretype.syntax.changes import common_ends

from support import ROOT
from support.made_up_secrets import drawn, leaked, nameless, samples, token


def templates(name):
    return (ROOT / "tests/support/fixtures" / name).read_text(encoding="utf-8").splitlines()


def hidden(text, known=()):
    return Masks([text], known).hide(text)


def test_fewer_than_one_secret_in_two_hundred_is_missed_and_no_kind_is_missed_often():
    lines, seeds = templates("secrets.txt"), range(10)
    cases = [[drawn(line.replace("⏎", "\n"), random.Random(seed)) for seed in seeds] for line in lines]
    cases += zip(*map(samples, seeds), strict=True)
    misses = [[case.text for case in kind if leaked(case.secrets, hidden(case.text + "\n"))] for kind in cases]
    assert [missed for missed in misses if len(missed) > 1] == []
    assert sum(map(len, misses)) < len(cases) * len(seeds) / 200


def test_hashes_placeholders_words_and_code_are_left_alone():
    texts = [drawn(line, random.Random(0)).text + "\n" for line in templates("not_secrets.txt")]
    assert [text for text in texts if hidden(text) != text] == []


def test_a_certificate_is_left_alone_and_a_keys_lines_are_masked_even_with_no_header():
    body = drawn("<b64>\n<b64>\n<b64>\n<b12>\n", random.Random(0)).text
    certificate = f"-----BEGIN CERTIFICATE-----\n{body}-----END CERTIFICATE-----\n"
    assert hidden(certificate) == certificate
    assert leaked(body.split(), hidden(f"# {body}".replace("\n", "\n# "))) == []


@pytest.mark.parametrize("cut", [slice(None), slice(15, None), slice(None, 15), slice(-6, None), slice(None, 6)])
def test_a_known_secret_is_masked_although_an_end_of_it_is_cut_off(cut):
    part = nameless()[cut]
    text = f'{part}")' if cut.start else f'send("{part}'
    assert part in hidden(text)
    assert part not in hidden(text, [nameless()])


def test_each_of_very_many_secrets_is_masked_where_it_is_repeated():
    values = list(map(nameless, range(600)))
    text = "".join(f'api_key = "{value}"\n' for value in values) + f"send({values})"
    assert leaked(values, hidden(text)) == []


def test_a_name_and_its_value_stay_together_wherever_a_long_paragraph_is_cut():
    rows = [f"row_{number}: {number}" for number in range(900)]
    for at in range(100):
        assert nameless() not in hidden("\n".join([*rows[:at], "api_token:", f"  {nameless()}", *rows[at:]]))


def test_the_work_to_find_a_secret_again_grows_with_its_length_and_not_with_the_square(monkeypatch):
    compared = []
    monkeypatch.setattr(scan, "common_ends", lambda *texts: compared.append(len(texts[0])) or common_ends(*texts))

    def compared_chars(repeats):
        compared.clear()
        hidden("password=x9Kq2ZpL7w" * repeats)
        return sum(compared)

    assert compared_chars(2000) < 6 * compared_chars(500)


def test_a_long_known_secret_is_masked_whole():
    value = "".join(map(nameless, range(11)))
    assert hidden(f'x = "{value}"', [value]) == hidden(f'x = "{token()}"')


@pytest.mark.parametrize(
    "mangled", ["qxmask_001", "QX MASK 001", "QX-MASK-001", "mask_001", "MASK_002", "XMASK001", "ZBAND_001"]
)
def test_a_mangled_mask_is_still_seen(mangled):
    masks = Masks([token()])
    masks.hide(token())
    assert (masks.first_trace(f'"{mangled}";'), masks.first_trace("task_001 = mask_1 | MASK;")) == (1, None)


def test_a_mask_tells_nothing_of_its_secret():
    assert hidden(f'key = "{token(1)}"') == hidden(f'key = "{nameless(2)}"')


@pytest.mark.parametrize(
    "unit", ["key=", 'password="', "sk-a", "://a:", "eyJaaaaaaaa.", "token=x9Kq2ZpL7w&", " ", "\\"]
)
def test_a_secret_is_found_at_the_end_of_a_long_hostile_line(unit):
    assert token() not in hidden(unit * (40_000 // len(unit)) + f' "{token()}"')
