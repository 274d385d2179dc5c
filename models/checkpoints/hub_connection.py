"""Connects to the hub through the user's proxy, and explains each way in which that fails."""

import os

import httpx2
import huggingface_hub
import socksio
from huggingface_hub import constants
from huggingface_hub import errors as hub_errors

from ...authorities import causes, how_to_trust, trusting_context, why_untrusted
from ..errors import first_line

_PROXY_VARIABLES = ("https_proxy", "http_proxy", "all_proxy")
_PACK = "`foretype pack` and `foretype unpack` bring a model to a machine with no network."


class ProxySettingError(Exception):
    """A proxy's URL cannot be used. The message does not quote it, as it may hold a password."""


class NotTheHubError(Exception):
    """Something answered in the hub's place, as a login page does."""


def connect() -> None:
    """Sets up the hub's client. The progress and the errors are ours to report, so it is kept quiet."""
    huggingface_hub.set_client_factory(_client)
    huggingface_hub.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    huggingface_hub.utils.disable_progress_bars()  # type: ignore[attr-defined]


def explain(error: Exception, flag: str) -> str:
    """Gives the cause and the cure, as the end of a sentence that begins with the model's name."""
    or_folder = f"or give {flag} a folder that holds it."
    if reason := why_untrusted(error):
        return f"the hub's certificate is not trusted ({reason}). {how_to_trust()}"
    for cause in causes(error):
        match cause:
            case ProxySettingError():
                return str(cause)
            case hub_errors.GatedRepoError():
                return f"it is gated. Accept its terms on the hub and set HF_TOKEN, {or_folder}"
            case hub_errors.RepositoryNotFoundError() | hub_errors.HFValidationError():
                return f"there is no such folder, and the hub shows no such model. Check the name, {or_folder}"
            case hub_errors.HfHubHTTPError():
                return _explain_status(cause.response.status_code, or_folder)
            case hub_errors.OfflineModeIsEnabled():
                return f"it is not downloaded, and HF_HUB_OFFLINE is set. Unset that, {or_folder}"
            case httpx2.UnsupportedProtocol() | httpx2.InvalidURL():
                return "HF_ENDPOINT is not a valid URL. Correct it, or unset it."
            case httpx2.LocalProtocolError() | UnicodeEncodeError():  # The message would quote the token.
                return "HF_TOKEN has a character that a token cannot have. Copy it again."
            case httpx2.ProxyError() if str(cause).startswith("407"):  # The proxy refused a tunnel for HTTPS.
                return _explain_status(407, or_folder)
            case httpx2.HTTPError() | socksio.SOCKSError():
                return f"{first_line(cause)}. Check the network{_proxy_remark()}, {or_folder} {_PACK}"
            case OSError(errno=int()):
                place = cause.filename or constants.HF_HUB_CACHE
                return f"{cause.strerror} at {place}. Set HF_HOME to a writable folder with room."
    return (
        f"the reply is not the hub's ({first_line(error)}). "
        f"Check the network{_proxy_remark()}, which may want you to log in, and HF_ENDPOINT if you have set it."
    )


def _explain_status(status: int, or_folder: str) -> str:
    if status == 429 or status >= 500:
        return f"the hub answered {status}. Try again later, {or_folder}"
    if status == 407:
        return "the proxy wants a password. Put it in the proxy's URL, as in http://NAME:PASSWORD@HOST:PORT."
    return f"the hub answered {status}. Check the name and your access (HF_TOKEN){_proxy_remark()}, {or_folder}"


def _proxy_remark() -> str:
    return f" and the proxy in {names}" if (names := _proxy_variables()) else ""


def _proxy_variables() -> str:
    return " or ".join(name for name, value in os.environ.items() if name.lower() in _PROXY_VARIABLES and value)


def _client() -> httpx2.Client:
    for name, value in list(os.environ.items()):
        if name.lower() in _PROXY_VARIABLES and value.lower().startswith("socks://"):  # GNOME writes it so.
            os.environ[name] = "socks5h" + value[len("socks") :]
    try:
        return httpx2.Client(verify=trusting_context(), follow_redirects=True, event_hooks={"request": [_prepare]})
    except (ValueError, httpx2.InvalidURL):
        raise ProxySettingError(
            f"the proxy in {_proxy_variables() or 'the settings of your system'} has no valid URL. "
            "Write it as http://HOST:PORT or socks5://HOST:PORT."
        ) from None


def _prepare(request: httpx2.Request) -> None:
    if constants.HF_HUB_OFFLINE:
        raise hub_errors.OfflineModeIsEnabled
    # The hub's client gives some of its calls no time limit.
    limits = request.extensions.get("timeout", {})
    request.extensions["timeout"] = {step: limit or constants.HF_HUB_DOWNLOAD_TIMEOUT for step, limit in limits.items()}
