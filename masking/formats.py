"""Finds the secrets that show what they are: providers' tokens, private keys, and logins in URLs and commands."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress

from .values import Span, is_password, is_placeholder, is_random, is_stock_password, wordiness

# Whatever follows one of these starts is a token, unless it is short or is made of words.
_STARTS = r"""
    gh[pousr]_ | github_pat_                                      # GitHub
  | gl(?:pat|dt|rt|ptt|cbt|ft|oas|soat|imt|agent|ffct)- | GR1348941  # GitLab
  | xox[abcdeoprs][-.] | xapp- | xwfp-                            # Slack
  | [sr]k_(?:live|test|prod)_ | whsec_                            # Stripe
  | sk- | sk_ | gsk_ | hf_ | api_org_ | r8_ | xai- | pplx- | nvapi- | lsv2_ | pcsk_ | tvly-  # model hosts
  | AIza | ya29\. | GOCSPX- | 1//0 | AQ\.Ab                       # Google
  | npm_ | pypi- | rubygems_ | oy2 | CLOJARS_ | dckr_(?:pat|oat)_ | AKCp | cmVmdGtu  # package registries
  | do[opr]_v1_ | hv[sbr]\. | dp\.(?:pt|st|ct|sa)\. | pul- | tskey- | fo1_ | fm2_ | nfp_ | rnd_ | HRKU- | LTAI | ABSK
  | sbp_ | sb_secret_ | pscale_(?:tkn|pw|oauth)_ | dapi | AVNS_ | npg_ | ops_ | AGE-SECRET-KEY-1  # data and vaults
  | SG\. | key- | xkeysib- | xsmtpsib- | re_                      # mail
  | shp(?:at|ca|pa|ss)_ | sq0(?:atp|csp)- | EAA[A-Z] | access_token\$production\$ | FLWSECK[-_]  # shops
  | gl(?:sa|c)_ | NR(?:AK|II|JS)- | sntry[su]_ | sq[apu]_ | dt0c01\. | ph[xs]_ | bkua_ | CCIPAT_  # monitoring and CI
  | AT[AC]TT | ATBB | lin_api_ | ntn_ | secret_ | figd_ | PMAK- | CFPAT- | pat-(?:na|eu)1- | sl\. | sk\.eyJ
"""
_LONG_RUN = re.compile(r"[\w.+/$:~=%-]{19,}", re.ASCII)
# A token begins a word, or follows an escape such as `\n` or `%3D`.
_BOUNDARY = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%3D)|(?<=%20))"
_BODY = r"[\w-]++(?:[.+/$][\w-]{6,}+)*+=*+"
_TOKEN = re.compile(rf"{_BOUNDARY}(?:{_STARTS})(?=([\w.+/$-]{{1,80}}))", re.VERBOSE | re.ASCII)
_TOKEN_BODY = re.compile(rf"(?:[\w-]{{1,12}}\.(?=[\w-]{{16}}))?{_BODY}", re.ASCII)
_LEAST_BODY_CHARS = 16

_SHAPES = re.compile(
    rf"""{_BOUNDARY}(?:
        (?P<aws>(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{{16}})
      | eyJ[\w-]{{8,2000}}+\.[\w-]{{8,}}+(?:\.[\w-]*+){{0,3}}+    # a JSON web token
      | SK[0-9a-f]{{32}}                                          # Twilio
      | [0-9a-f]{{32}}-us[0-9]{{1,2}}                             # Mailchimp
      | [0-9]{{8,10}}:[\w-]{{34,35}}(?![\w-])                     # Telegram
      | [MNO][\w-]{{23,27}}+\.[\w-]{{6}}\.[\w-]{{27,}}+           # Discord
      | [\w~.]{{3}}[78]Q~[\w~.-]{{31,34}}                         # Microsoft Entra
      | \w{{14}}\.atlasv1\.[\w=-]{{40,}}+                         # Terraform
      | [\w-]{{11}}:APA91b[\w-]{{100,}}+                          # Firebase
      | A{{21}}[A-Za-z0-9]{{0,99}}+%[A-Za-z0-9%]{{30,}}+            # X
      | pat\w{{14}}\.[0-9a-f]{{64}}                               # Airtable
      | LS0tLS1CRUdJTiB(?:QUkl|SU0EgUFJ|FQyBQUkl|PUEVOU1NI)[\w+/=]++  # a private key, in base 64 again
    )(?![A-Za-z0-9])""",
    re.VERBOSE | re.ASCII,
)
_AWS_SECRET = re.compile(r"(?<![\w+/])[A-Za-z0-9+/]{40}(?![\w+/=])")
_AWS_REACH = 200  # The secret half of an AWS key has no start of its own, but stands near the other half.
# Twilio's secret likewise follows the account's id, as in `Client("AC...", "...")`.
_TWILIO_SECRET = re.compile(r"\b(?:AC|SK)[0-9a-f]{32}\W{1,80}+([A-Za-z0-9]{32})\b")
# Most other providers also put a short tag before a long random part.
_TAGGED = re.compile(r"(?<![\w+/-])(?:[a-z][a-z0-9]{1,11}[_-]){1,3}+([A-Za-z0-9]{30,}+)(?![\w+/=-])", re.ASCII)
_PUBLIC_TAG = re.compile(r"(?:\w*[_-])?(?:sha\d*|md5|hash|id|pk|pub|public|req|msg|resp|call|chatcmpl|nonce)[_-]")

_KEY_HEADER = re.compile(r"-{4,5} ?(BEGIN|END) ([A-Z0-9 ]{1,40})|Private-Lines: ")
_KEY_LINE = re.compile(r"(?:\\+[nr]|(?<![A-Za-z0-9+/\\]))((?:[A-Za-z0-9+/]|\\/)++=*+)")
# Two lines of base 64 in a row, as wide as PEM's or OpenSSH's, perhaps in comments or quotes.
_BARE_KEY_LINE = r"(?:[A-Za-z0-9+/]{64}|[A-Za-z0-9+/]{70})(?![A-Za-z0-9+/=])"
_BARE_KEY = re.compile(
    rf"(?m)^[ \t#/*\"'+-]{{0,40}}?{_BARE_KEY_LINE}(?:\\n)?[\"' +,\r]{{0,8}}\n\W{{0,40}}?{_BARE_KEY_LINE}"
)
_KEY_END = re.compile(r"\W{0,80}?(?:\\+[nr]\W{0,80}?)*+(?:\Z|---)")
_KEY_GAP = 80  # the most characters between two lines of a key, such as quotes and indentation

_USER = r"[^\s:/?#\"'`<>]"
_URL_LOGIN = re.compile(
    rf":(?://|\\/\\/)(?:({_USER}{{0,100}}+):([^\s\"'`]{{1,200}})|([\w-]{{16,200}}+))@(?=[\w\[$%{{/])"
)
_HOST_AND_PATH = re.compile(r"@(?:[a-z0-9_-]+|[\w-]+\.[\w.-]+)(?::\d+)?[/?,]")
# A login with no scheme before it, as in Go's `ann:...@tcp(db)` and Oracle's `ann/...@db:1521`.
_BARE_LOGIN = re.compile(r"(?<=\w)(?::|/)([^\s:/\"'`]{6,100})@(?:(?:tcp|unix)\(|(?://)?[a-zA-Z0-9][\w-]*+[.:/]\w)")
_WEBHOOK = re.compile(
    r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|discord(?:app)?\.com/api/webhooks"
    r"|\.office\.com/webhook(?:b2)?|hooks\.zapier\.com/hooks/catch|api\.telegram\.org)/([\w/@:-]++)"
)
_SCHEME = re.compile(r"(?:(B(?:asic|ASIC))|[Bb]earer|BEARER|[Tt]oken|SSWS|Bot|Api-?[Kk]ey) ++([\w.~+/|:-]++=*+)")
# A password in a command or a call that is known to take one, such as `curl -u`, `mysql -p`, `echo ... | chpasswd`,
# `btoa("ann:...")` and SQL's `IDENTIFIED BY`.
_COMMAND = re.compile(
    r"""(?:\s(?:-u|--user|--proxy-user)[ =]?["']?[^\s:"']{1,100}+:(?!\d+\b)"""
    r"""|(?:mysql\w{0,8}|mariadb) [^\n]{0,200}?(?<= )-p["']?"""
    r"""|(?:sshpass|login|mongo\w{0,8}) [^\n]{0,200}?(?<= )-p ?["']?"""
    r"""|(?:sqlcmd|bcp) [^\n]{0,200}?(?<= )-P ?["']?"""
    r"""|echo (?:-n )?["']?(?:[\w-]{1,32}+:)?(?=[^\n|]{1,200}+\|[^\n]{0,200}?(?:chpasswd|-stdin|sudo -S))"""
    r"""|ldap\w{3,8} [^\n]{0,200}?(?<= )-w ["']?"""
    r"""|(?:btoa|b64encode)\(b?["'][\w.@-]{1,40}+:|bcrypt\.\w{1,12}\(b?["']"""
    r"""|redis-cli [^\n]{0,200}?(?<= )-a ["']?"""
    r"""|(?:IDENTIFIED(?: WITH \w{1,40})? BY|identified by) ["'])([^\s"']{4,200}+)"""
)


def formatted_secrets(text: str, is_open: bool) -> Iterator[Span]:
    """With `is_open`, the text may end in the middle of a secret."""
    yield from _tokens(text, is_open)
    yield from (found.span(1) for found in _TWILIO_SECRET.finditer(text) if is_random(found[1], 32))
    yield from _private_keys(text)
    yield from _logins(text, is_open)


def _tokens(text: str, is_open: bool) -> Iterator[Span]:
    # Most of a text is in short words, which need not be tried against every format.
    runs = [run.span() for run in _LONG_RUN.finditer(text)]
    for start, end in [*runs, (max(0, len(text) - _LEAST_BODY_CHARS - 2), len(text))] if is_open else runs:
        yield from _started_tokens(text, start, end, is_open)
        yield from _shaped_tokens(text, start, end)
    if is_open and (cut := re.search(r"\b(?:A[KS]IA[A-Z0-9]{1,16}|eyJ[\w.-]{4,})\Z", text)):
        yield cut.span()


def _started_tokens(text: str, position: int, end: int, is_open: bool) -> Iterator[Span]:
    while start := _TOKEN.search(text, position, end):
        position = start.end()
        if (seen := _TOKEN_BODY.match(start[1])) is None:
            continue
        is_cut = is_open and start.end(1) == len(text)
        if _is_token_body(seen[0], is_cut) and (body := _TOKEN_BODY.match(text, position)):
            position = len(text) if is_cut else body.end()
            yield start.start(), position


def _shaped_tokens(text: str, start: int, end: int) -> Iterator[Span]:
    for found in _SHAPES.finditer(text, start, end):
        if len(set(found[0])) > 6:
            yield found.span()
        if found["aws"]:
            around = _AWS_SECRET.finditer(text, max(0, found.start() - _AWS_REACH), found.end() + _AWS_REACH)
            yield from (secret.span() for secret in around if _is_mixed(secret[0]))
    for found in _TAGGED.finditer(text, start, end):
        if _is_mixed(found[1]) and wordiness(found[1]) < 0.45 and not _PUBLIC_TAG.match(found[0]):
            yield found.span()


def _is_token_body(body: str, is_cut: bool) -> bool:
    if is_cut and len(body) < _LEAST_BODY_CHARS:  # `hf_aB3` is the start of a token, and `hf_hub` is not.
        return bool(re.search(r"[A-Za-z][0-9]+[A-Za-z]|[a-z][A-Z]{2}|^[0-9]\w\w|^[A-Z]\w*[0-9]", body)) or (
            len(body) >= 4 and body.isalnum() and not body.islower() and wordiness(body) < 0.5
        )
    if len(body) < _LEAST_BODY_CHARS or is_placeholder(body):
        return False
    is_one_word = body.isalnum() and re.search(r"[0-9]", body) and re.search(r"[A-Za-z]", body)
    has_long_part = re.search(r"[A-Za-z0-9]{8}", body) or body.lower() != body != body.upper()
    return bool(has_long_part) and wordiness(body) < (0.65 if is_one_word else 0.5)


def _is_mixed(value: str) -> bool:
    return value.lower() != value != value.upper() and is_random(value, 1)


def _private_keys(text: str) -> Iterator[Span]:
    """Gives each line of a key by itself. A snippet may show those lines with no header, so a bare run counts too."""
    public: list[Span] = []
    headers = list(_KEY_HEADER.finditer(text))
    for index, header in enumerate(headers):
        stop = headers[index + 1].start() if index + 1 < len(headers) else len(text)
        is_private = header[2] is None or "PRIVATE KEY" in header[2]
        if header[1] != "END":
            if is_private:
                yield from _key_lines(text, header.end(), stop, first_gap=4 * _KEY_GAP)
            else:
                public.append((header.end(), stop))
        elif index == 0 and is_private:
            lines = list(_KEY_LINE.finditer(text, max(0, header.start() - 4 * _KEY_GAP), header.start()))
            yield from (line.span(1) for line in lines if len(line[1]) >= 16 and _is_mixed(line[1]))
        elif index == 0:
            public.append((0, header.start()))
    position = 0
    for start, stop in [*public, (len(text), len(text))]:
        while bare := _BARE_KEY.search(text, position, start):
            is_base64 = re.search("[G-Z]", bare[0]) and re.search("[g-mo-z]", bare[0])  # Hexadecimal is mostly data.
            spans = list(_key_lines(text, bare.start(), start, first_gap=_KEY_GAP)) if is_base64 else []
            yield from spans
            position = max([bare.end(), *(end for _, end in spans)])
        position = stop


def _key_lines(text: str, start: int, stop: int, first_gap: int) -> Iterator[Span]:
    end, gap = start, first_gap
    for line in _KEY_LINE.finditer(text, start, stop):
        if line.start(1) - end > gap:
            return
        follows_a_line = end > start and not re.search(r"[A-Za-z0-9]{2}", text[end : line.start()])
        is_last = follows_a_line and bool(_KEY_END.match(text, line.end(), line.end() + 200))  # It may be short.
        if (len(line[1]) >= 16 and wordiness(line[1]) < 0.6) or len(line[1]) >= 60 or (is_last and len(line[1]) > 1):
            yield line.span(1)
            end, gap = line.end(), _KEY_GAP


def _logins(text: str, is_open: bool) -> Iterator[Span]:
    if "@" in text:
        for found in _URL_LOGIN.finditer(text):
            if found[3] is not None:
                if is_random(found[3], 16):
                    yield found.span(3)
                continue
            password = _HOST_AND_PATH.split(found[2])[0]  # A later `@` may belong to the path.
            if is_random(found[1], 16):
                yield found.span(1)
            is_port = re.match(r"(?:\d{1,5}|\$?\{\w+\}|\$\w+)[/?#,)\]]", password) or found[1].startswith("[")
            if not is_port and password != found[1] and not is_stock_password(password):
                yield found.start(2), found.start(2) + len(password)
        for found in _BARE_LOGIN.finditer(text):
            lead = text[max(0, found.start() - 80) : found.start()]
            is_login = text[found.start()] == ":" or re.search(r"jdbc:|sqlplus |[Oo]racle", lead)
            is_address = lead.endswith("mailto") or "@sha" in found[0]  # The latter is a container image's digest.
            if is_login and not is_address and is_password(found[1]) and re.search(r"[A-Z0-9]", found[1]):
                yield found.span(1)
    if is_open and (cut := re.search(rf"://{_USER}{{0,100}}+:(?!\d+(?:[/?]|\Z))([^\s\"'`/@]{{1,200}})\Z", text)):
        yield cut.span(1)
    yield from (found.span(1) for found in _WEBHOOK.finditer(text) if is_random(found[1].strip("/"), 12))
    for found in _SCHEME.finditer(text):
        is_cut = is_open and found.end() == len(text) and "oken" not in found[0][:5]
        is_key = is_random(found[2][:80], 6 if is_cut else 12) and not re.fullmatch(r"[a-z_./-]{,19}", found[2])
        if is_key or (found[1] and _is_basic_login(found[2])):
            yield found.span(2)
    yield from (found.span(1) for found in _COMMAND.finditer(text) if is_password(found[1]))


def _is_basic_login(value: str) -> bool:
    with suppress(ValueError):
        login = base64.b64decode(value, validate=True).decode("ascii")
        return ":" in login and login.isprintable() and not is_placeholder(login)
    return False
