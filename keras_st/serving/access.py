"""Who may ask."""

from hmac import compare_digest
from ipaddress import ip_address

from starlette.requests import Request

from keras_st.serving.protocol import HTTPError

PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")
NEEDS_TOKEN = "A person's history is served beyond this machine only with a token. Set KERAS_ST_TOKEN."


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def check_token(request: Request, token: str | None) -> None:
    if token and not compare_digest(
        request.headers.get("authorization", "").encode(), f"Bearer {token}".encode()
    ):
        raise HTTPError("Send the server's token, as 'Authorization: Bearer TOKEN'.", 401)


def check_local(request: Request) -> None:
    """A proxy, or a web page whose name resolves to this machine, also connects from loopback."""
    hosts = (request.client and request.client.host, request.url.hostname)
    if not all(map(is_loopback, hosts)) or any(name in request.headers for name in PROXY_HEADERS):
        raise HTTPError(NEEDS_TOKEN, 403)
