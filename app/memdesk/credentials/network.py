"""The caller's proxy and certificate settings. httpx would read the service's environment, not the caller's."""

import ipaddress
import ssl
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def proxy_for(base: str, env: Mapping[str, str]) -> str | None:
    """Return httpx's `proxy` argument for a URL."""
    from urllib import request

    url = urlsplit(base)
    proxies = {name.lower()[:-6]: env[name] for name in sorted(env) if name.lower().endswith("_proxy") and env[name]}
    if is_loopback(url.hostname or "") or request.proxy_bypass_environment(url.netloc, proxies):  # type: ignore[attr-defined]
        return None
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if proxy and proxy.startswith("socks://"):  # GNOME's name for it.
        return proxy.replace("socks", "socks5", 1)
    return proxy and (proxy if "://" in proxy else f"http://{proxy}")


def ssl_context_for(base: str, env: Mapping[str, str]) -> ssl.SSLContext | bool:
    """Return httpx's `verify` argument for a URL."""
    if base.startswith("http:"):
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Plain HTTP: skip the slow loading of certificates.
    file, folder = env.get("SSL_CERT_FILE") or None, env.get("SSL_CERT_DIR") or None
    return ssl.create_default_context(cafile=file, capath=folder) if file or folder else True
