"""Whom this machine trusts to carry a request: its certificate authorities, and the proxy in its environment."""

import ipaddress
import os
import ssl
import sys
import urllib.request
from contextlib import suppress
from functools import cache

import httpx

from surveyor.errors import UsageError
from surveyor.http import urls


def proxy_for(url: str) -> httpx.Proxy | None:
    """By HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY, in either case. Loopback is never proxied."""
    parts, proxies = urls.parts(url), urllib.request.getproxies()
    scheme = next(filter(proxies.get, (url.partition(":")[0], "all")), None)
    if scheme is None or urls.is_loopback(parts.host) or _is_exempt(url, proxies.get("no", "")):
        return None
    written = proxies[scheme].strip()
    try:
        address = httpx.URL(written if "://" in written else f"http://{written}")
    except httpx.InvalidURL:
        address = httpx.URL()
    # No message repeats the value, since it may hold a password.
    if address.scheme not in ("http", "https") or not address.host or address.raw_path != b"/":
        raise UsageError(
            f"{scheme.upper()}_PROXY must name an HTTP proxy, as in http://user:password@proxy.example.org:3128. "
            "Write any / ? or # in a password as %2F %3F or %23. SOCKS is not supported."
        )
    return httpx.Proxy(address, ssl_context=tls_context() if address.scheme == "https" else None)


def _is_exempt(url: str, no_proxy: str) -> bool:
    """Python reads names and their endings. Other programs also take `*.example.org`, `10.0.0.0/8` and spaces."""
    parts, entries = urls.parts(url), no_proxy.replace(",", " ").split()
    for entry in entries:
        with suppress(ValueError):
            if ipaddress.ip_address(parts.host.strip("[]")) in ipaddress.ip_network(entry, strict=False):
                return True
    address = parts.host + (parts.port or (":443" if url.startswith("https:") else ":80"))
    names = (entry.lower().lstrip("*.") for entry in entries)
    is_named = any(f".{each}".endswith(f".{name}") for name in names for each in (parts.host, address))
    return is_named or "*" in entries or bool(urllib.request.proxy_bypass(parts.host + parts.port))


def tls_context() -> ssl.SSLContext:
    """For one connection. It trusts the system's authorities, and those in SSL_CERT_FILE and SSL_CERT_DIR."""
    file, folder = os.environ.get("SSL_CERT_FILE") or None, os.environ.get("SSL_CERT_DIR") or None
    try:
        return _keychain_context(file, folder) if sys.platform == "darwin" else _openssl_context(file, folder)
    except OSError as error:
        raise UsageError(f"SSL_CERT_FILE must name a file of PEM certificates. {file}: {error.strerror}") from None


def _keychain_context(file: str | None, folder: str | None) -> ssl.SSLContext:
    """It is never shared: truststore locks a context for a whole handshake, so one slow host would hold up all."""
    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if file or folder:
        context.load_verify_locations(file, folder)
    return context


@cache
def _openssl_context(_file: str | None, _folder: str | None) -> ssl.SSLContext:
    """Here the system's store is OpenSSL's files, which truststore would parse again at every handshake."""
    context = httpx.create_ssl_context()  # those two variables, or else Mozilla's list
    context.load_default_certs()
    # From 3.13 Python refuses an authority whose certificate lacks an extension, as a company's often does.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
