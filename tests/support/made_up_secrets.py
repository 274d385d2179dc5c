"""Source files with secrets in them. The secrets are drawn from a seed, so that no scanner finds one in our files."""

import base64
import random
import re
import string
import uuid
from typing import NamedTuple

_ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "b": string.ascii_letters + string.digits + "+/",
    "d": string.digits,
    "h": "0123456789abcdef",
    "l": string.ascii_lowercase + string.digits,
    "p": string.ascii_letters + string.digits + "!@#%^*",
    "u": string.ascii_uppercase + string.digits,
    "w": string.ascii_letters + string.digits + "-_",
}

# `«...»` is a secret, in which `<a36>` is 36 characters of alphabet `a`. A token's start is split by `<>`.
FILES = {
    "settings.py": (
        'remote = connect("«gh<>p_<a36>»")',
        'DATABASE_URL = "postgresql://shop:«<a14>»@db.internal:5432/shop"',
        'SECRET_KEY: Final[str] = "«<p50>»"',
        'maps = os.environ.get("MAPS_API_KEY", "«<h32>»")',
        'smtp.login("mailer", "«Wint3r!<a6>»")',
        'if given_password == "«<a8>7»":\n    pass',
        'client = Client(region="eu", client_secret="«<w40>»")',
        'SIGNING_SECRET = (\n    "«<b44>»"\n    "«<b44>»"\n)',
        "# The old one was «sk-<>ant-api03-<w93>AA», in case we go back.",
        'token = os.getenv("TOKEN") or "«<l32>»"',
    ),
    "client.ts": (
        'const payments = new Payments("«sk_<>live_<a24>»");',
        'const headers = { Authorization: "Bearer «<a40>»" };',
        "const clientSecret: string = '«<a3>8Q~<w34>»';",
        'request.setHeader("X-API-Key", "«<uuid>»");',
        "const hook = `https://hooks.slack.com/services/«T<u8>/B<u10>/<a24>»`;",
        'const session = process.env.SESSION_SECRET ?? "«<h48>»";',
        'fetch("https://api.shop.io/v1/items?page=2&access_token=«<a28>»&sort=new");',
        'const API_KEYS = [\n  "«<a24>»",\n  "«<a24>»",\n];',
    ),
    "main.go": (
        'var slack = New("«xox<>b-<d12>-<d13>-<a24>»")',
        'const dsn = "app:«Z9<a10>»@tcp(db:3306)/shop"',
        'var jwtKey = []byte("«<a32>»")',
        'var config = Config{User: "app", Password: "«<p16>»"}',
        'var aws = static("«AK<>IA<u16>»", "«<b40>»", "")',
        'var apiToken string = "«<h40>»"',
    ),
    "Billing.java": (
        'static final String MAPS = "«AI<>za<w35>»";',
        'static final String URL = "jdbc:sqlserver://db;user=sa;password=«<a12>»;encrypt=true";',
        'static final String DB_PASSWORD =\n    "«<p18>»";',
        'void send() { connection.setRequestProperty("Authorization", "Basic «<basic>»"); }',
        'String key = "-----BEGIN RSA PRIV" + "ATE KEY-----\\n" +\n  "«<b64>»\\n" +\n  "«<b64>»\\n";',
        'void open() { source.setPassword("«Summer<d4>!»"); }',
    ),
    "lib.rs": (
        'const HUB: &str = "«hf<>_<a34>»";',
        'const WEBHOOK_SECRET: &\'static str = "«<h64>»";',
        'fn key() { let api_key = String::from("«<a30>»"); }',
        'const CACHE: &str = "redis://:«<a20>»@cache:6379/0";',
        'const SESSION: &str = "«ey<>JhbGciOiJIUzI1NiJ9.eyJ<w40>.<w43>»";',
    ),
    "mailer.rb": (
        'mail = Mail.new("«SG<>.<w22>.<w43>»")',
        "options = { :auth_token => '«<h32>»' }",
        "secret = ENV.fetch('APP_SECRET') { '«<a40>»' }",
        'lab = Lab.client("«glp<>at-<w20>»")',
        'PEM = "-----BEGIN PRI<>VATE KEY-----\\n«<b64>»\\n«<b20>==»\\n-----END PRI<>VATE KEY-----\\n"',
    ),
    "config.php": (
        "define('DB_PASSWORD', '«<p14>»');",
        "$config['encryption_key'] = '«<a32>»';",
        "$shop = new Shop('«shp<>at_<h32>»');",
        "$queue = 'amqps://worker:«p%40<a10>»@mq.internal/jobs';",
        "$bot = new Bot('«<d10>:AA<w33>»');",
    ),
    "Startup.cs": (
        'const string Blobs = "DefaultEndpointsProtocol=https;AccountName=shop;AccountKey=«<b86>==»;Suffix=x";',
        'const string Db = @"Server=db;User Id=sa;Pwd=«<a9>!4»;";',
        'public string ClientSecret { get; set; } = "«<w32>»";',
        'var ai = new Assistant("«sk-<>proj-<w120>»");',
        'var json = "{\\"user\\":\\"ann\\",\\"password\\":\\"«<a11>9»\\"}";',
    ),
    "deploy.sh": (
        "export REGISTRY_PASSWORD=«<a16>»",
        'curl -H "Authorization: Bearer «<w48>»" https://api.shop.io/deploy',
        "curl -u deploy:«<a13>4» https://ci.shop.io/build",
        "mysql -u root -p«<a11>2» shop",
        "publish --registry main «np<>m_<a36>»",
        "vault login --token «<l26>»",
        'PASS="${DB_PASS:-«<a12>8»}"',
    ),
    "stack.yaml": (
        "db_password: «<a6>#<a6>7»",
        "env:\n  - name: SMTP_PASSWORD\n    value: «<a15>3»",
        "api_token:\n  «<a40>»",
        "cloud: «do<>p_v1_<h64>»",
        "ssh: |\n  -----BEGIN OPENSSH PRI<>VATE KEY-----\n  «<b70>»\n  «<b70>»\n"
        "  «<b11>=»\n  -----END OPENSSH PRI<>VATE KEY-----",
        "sentry: https://«<h32>»@o1.ingest.sentry.io/42",
    ),
    "Dockerfile": ("ENV ADMIN_PASSWORD «<a13>5»", "ARG LICENSE_KEY=«<u5>-<u5>-<u5>-<u5>-<u5>»"),
    "app.properties": ("spring.datasource.password=«hunter<d3>»", "mail.api-key = «<l36>»"),
    "pom.xml": (
        "<password>«<a13>6»</password>",
        '<add key="PaymentApiKey" value="«<a28>»" />',
        "<key>AuthToken</key>\n<string>«<h40>»</string>",
    ),
    "schema.sql": ("CREATE USER shop WITH PASSWORD '«<a12>1»';", "ALTER USER ann IDENTIFIED BY '«<p11>9»';"),
}


class Sample(NamedTuple):
    name: str  # of its file
    text: str
    secrets: list[str]


def drawn(template: str, rng: random.Random, name: str = "") -> Sample:
    def draw(slot: re.Match[str]) -> str:
        if slot[1] == "uuid":
            return str(uuid.UUID(int=rng.getrandbits(128), version=4))
        if slot[1] == "basic":
            return base64.b64encode(f"ann:{rng.getrandbits(40):x}".encode()).decode()
        return slot[1] and "".join(rng.choices(_ALPHABETS[slot[1][0]], k=int(slot[1][1:])))

    marked = re.sub(r"<(|uuid|basic|[abdhlpuw]\d+)>", draw, template)
    return Sample(name, re.sub("[«»]", "", marked), re.findall("«(.*?)»", marked))


def samples(seed: int) -> list[Sample]:
    rng = random.Random(seed)
    return [drawn(template, rng, name) for name, templates in FILES.items() for template in templates]


def token(seed: int = 0) -> str:
    return drawn("gh<>p_<a36>", random.Random(seed)).text


def nameless(seed: int = 0) -> str:
    """Gives a value that is a secret only if something calls it one."""
    return drawn("<h40>", random.Random(seed)).text


def leaked(secrets: list[str], sent: str) -> list[str]:
    """A secret has leaked if any twelve characters in a row have."""
    return [secret for secret in secrets if any(secret[at : at + 12] in sent for at in range(max(1, len(secret) - 11)))]
