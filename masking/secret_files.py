"""Recognises the kinds of file that hold secrets, by their paths and by their text."""

import fnmatch
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import PurePath, PurePosixPath
from urllib.parse import unquote

# These are secret whatever words their names have.
_ENVIRONMENTS = """
.env .env[-_.]* *.env *.envrc .envrc.* .flaskenv .dev.vars .dev.vars[-_.]* env.json *.env.json *.env.y*ml
local.settings.json *.postman_environment.json
"""
_KEYS_AND_CERTIFICATES = """
*.pem *.key *.der *.crt *.cer *.cert *.csr *.p7[bc] *.p8 *.pk8 *.p12 *.pkcs8 *.pkcs12 *.pfx *.ppk *.snk *.jwk *.jwks
*.jks *.jceks *.bks *.keystore *.truststore *.keytab *.keychain *.keychain-db *.keyring *.kdb *.kdbx *.gpg *.pgp *.asc
*.age *.agekey *.ovpn *.mobileprovision id_rsa* id_dsa* id_ecdsa* id_ed25519*
"""
_LOGINS = """
.netrc _netrc *.netrc .authinfo _authinfo .npmrc .yarnrc .yarnrc.yml .pypirc .pgpass pgpass.conf *pg_service.conf
.my.cnf .mylogin.cnf *.htpasswd htpasswd .htdigest .s3cfg .boto .dockercfg .dockerconfigjson .terraformrc terraform.rc
.databrickscfg .msmtprc .fetchmailrc .smbcredentials .sentryclirc rclone.conf wp-config.php shadow gshadow
kubeconfig kubeconfig.y*ml *.kubeconfig *.publishsettings *.pubxml.user
"""
_INFRASTRUCTURE_STATE = "*.tfvars *.tfvars.json *.tfstate *.tfstate.* *.tfplan *.pkrvars.hcl"
_HISTORIES = ".*_history .history .histfile .zhistory .rhistory fish_history *.har"
_PATTERNS = f"{_ENVIRONMENTS} {_KEYS_AND_CERTIFICATES} {_LOGINS} {_INFRASTRUCTURE_STATE} {_HISTORIES}".split()
_SECRET_NAME = re.compile("|".join(map(fnmatch.translate, _PATTERNS)), re.IGNORECASE)
_SECRET_PATH = re.compile(
    r"/\.(?:aws|azure|docker|gnupg|kube|oci|password-store|secrets|ssh|config/gcloud)/"
    r"|/(?:gh/hosts\.yml|\.m2/settings\.xml|\.gradle/gradle\.properties)$"
    r"|/\.git/(?:modules/.+/)?config$"  # A remote's URL may contain a password.
)

# A data file is secret if its name says so. Source code with the same name only handles secrets.
_DATA_SUFFIX = re.compile(
    r"\.(?:cfg|cnf|conf|(?:xc)?config|[ct]sv|dat|edn|hcl|ini|e?json[5cl]?|plist|properties|toml|txt|vars|xml|e?ya?ml)"
)
_SHELL_SUFFIX = re.compile(r"\.(?:sh|bash|zsh|fish|ps1)")
_SECRET_WORD = r"(?:\w*secrets?|\w*credentials?|creds|\w*passwords?|passwd|passphrases?|apikeys?|privkey|privatekey)"
_SECRET_WORDS = re.compile(
    rf"\b{_SECRET_WORD}\b"
    r"|\b(?:access|api|auth|bearer|deploy|encryption|master|oauth|private|refresh|signing|ssh) (?:keys?|tokens?)\b"
    r"|\b(?:key|keyfile|keystore|token|vault|(?:db|vault) pass)$"  # `gcp-key.json`, but not `key-bindings.json`
    r"|^(?:auth|keys)$"
)
_CLOUD_ACCOUNT = re.compile(r"(?:service[-_]?account|adminsdk).*\.json$", re.IGNORECASE)
# These data files are about secrets, but hold none.
_DESCRIPTION = re.compile(r"/(?:\.github/workflows|i18n|locales?|translations)/(?:[^/]+/)?[^/]+$|[-_.]schema\.\w+$")

# A copy of a secret file is as secret as the original: `tls.key.old`, `secrets.yaml~`, `credentials.production`.
_COPY_MARK = re.compile(
    r"(?:[~#]|\.sw[op]| copy(?: \d+)?| \(\d+\)|\.[\d-]+|[-_.](?:bak|backup|old|orig)|\.(?:save|tmp|new|txt)"
    r"|\.(?:enc|encrypted|dec|decrypted|b64|base64|dist|example|sample|template)"
    r"|\.(?:local|dev|development|test|stage|staging|prod|production))$",
    re.IGNORECASE,
)
_MAX_COPY_MARKS = 6
_PATH_CHARS = 300  # Only this much of the end of a client's path is read.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z\d ]*PRIVATE KEY|PuTTY-User-Key-File-\d: \w|AGE-SECRET-KEY-1[A-Z\d]{58}")


def is_secret(path: PurePath) -> bool:
    whole = "/" + path.as_posix().lower()
    names = list(islice(_original_names(path.name), 1 + _MAX_COPY_MARKS))
    if _SECRET_PATH.search(whole) or any(map(_SECRET_NAME.match, names)):
        return True
    return not _DESCRIPTION.search(whole) and any(_is_secret_data(name, path.parent.name) for name in names)


def names_secret_file(name: str) -> bool:
    """Does as `is_secret` for a name that a client sent, which may be a URI, or a path of any system."""
    return is_secret(PurePosixPath(unquote(name.strip()[-_PATH_CHARS:]).replace("\\", "/")))


def is_in_secret_folder(path: PurePath) -> bool:
    """Tells whether the path is a folder such as `.ssh`, in which every file is secret, or is inside one."""
    return bool(_SECRET_PATH.search(f"/{path.as_posix().lower()}/"))


def is_private_key(start: str) -> bool:
    """Tells whether a file that begins with `start` is a private key, whatever its name."""
    return bool(_PRIVATE_KEY.match(start.removeprefix("\ufeff").lstrip()))


def has_private_key(text: str) -> bool:
    return bool(_PRIVATE_KEY.search(text))


def _original_names(name: str) -> Iterator[str]:
    """Yields the name, and then the name without each mark that a backup or a variant adds."""
    name = name.removeprefix("#")
    yield name
    while (mark := _COPY_MARK.search(name)) and mark.start():
        name = name[: mark.start()]
        yield name


def _is_secret_data(name: str, folder: str) -> bool:
    suffix = PurePath(name).suffix
    words = " ".join(_WORD.findall(name.removesuffix(suffix))).lower()
    if _SHELL_SUFFIX.fullmatch(suffix.lower()):  # `secrets.sh` sets secrets, but `rotate-secrets.sh` is a program.
        return bool(re.fullmatch(_SECRET_WORD, words))
    if suffix and not _DATA_SUFFIX.fullmatch(suffix.lower()):  # The suffix itself may say it, as in `db.password`.
        return bool(re.fullmatch(f"{_SECRET_WORD}|token", suffix[1:].lower()))
    is_in_secrets = folder.lower().lstrip(".") in ("secrets", "credentials")
    return is_in_secrets or bool(_SECRET_WORDS.search(words) or _CLOUD_ACCOUNT.search(name))
