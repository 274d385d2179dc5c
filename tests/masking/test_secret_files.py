from pathlib import PurePosixPath, PureWindowsPath

import pytest

from foretype.masking.secret_files import has_private_key, is_private_key, is_secret

SECRET = {
    "environment": ".env a/.ENV.production prod.env .env-local app.env.local .dev.vars.production cypress.env.json",
    "named data": """
        prod-secrets.yaml app.secrets.yaml db-credentials.json secrets.prod.yaml secret.yml .secrets credentials
        clientSecret.json DB_PASSWORD db.password passwords.txt api_keys.toml gcp-key.json token.json .vault-token
        .git-credentials aws_creds.ini mysecrets.json my-service-account.json accessKeys.csv secrets.sh Secrets.plist
        secrets/database.yaml /run/secrets/db auth.json
    """,
    "key or certificate": "tls.crt tls.key ca.cer k.pem id_rsa id_ed25519_work ssh_host_rsa_key store.p12 a.keytab",
    "login": ".authinfo .authinfo.gpg .netrc .npmrc .pgpass .aws/config .config/gh/hosts.yml .git/modules/a/config",
    "copy": ".env~ tls.key.old #.authinfo# .netrc.bak credentials.yml.enc secrets.production secrets.json.1 a.pem.txt",
}
ORDINARY = """
    secret_store.py secrets.py credentials.go CredentialsProvider.java useSecrets.tsx password_reset.rb token.rs env.py
    keys.rs secrets.test.ts rotate-secrets.sh secrets.tf crt.c cert.go next-env.d.ts app.env.ts secrets/store.go
    docs/secrets.md password.html secretary.json tokenizer.json design-tokens.json keybindings.json hotkeys.json
    key-map.yaml monkey.json env.yml package.json serviceaccount.yaml credentials.schema.json Makefile a.env/b.py
    .github/workflows/secret-scan.yml locales/en/password.json .github/a.yml .gitconfig
"""


@pytest.mark.parametrize("kind", SECRET)
def test_every_file_of_a_secret_kind_is_secret(kind):
    assert [name for name in SECRET[kind].split() if not is_secret(PurePosixPath("/project", name))] == []


def test_source_about_secrets_and_data_with_a_similar_name_are_not_secret():
    assert [name for name in ORDINARY.split() if is_secret(PurePosixPath("/project", name))] == []


def test_a_secret_folder_is_recognised_on_windows():
    assert is_secret(PureWindowsPath(r"C:\Users\me\.SSH\config"))


@pytest.mark.parametrize(
    "key", ["-----BEGIN EC PRIVATE KEY-----", "PuTTY-User-Key-File-3: ssh-rsa", "AGE-SECRET-KEY-1" + "Q" * 58]
)
def test_a_private_key_is_recognised_by_its_text(key):
    assert is_private_key(f"\n{key}\n")
    assert (is_private_key(f"KEY = '{key}'"), has_private_key(f"KEY = '{key}'")) == (False, True)
