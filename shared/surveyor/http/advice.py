"""What the operator can do about a request that failed on their own side."""

_ADVICE = {
    "bad_certificate": "If an authority of your own signed it, add that to the system's store or set SSL_CERT_FILE",
    "no_proxy_connection": "Check HTTPS_PROXY and HTTP_PROXY, or list the host in NO_PROXY",
    "proxy_refused": "If the site is up, check the password in HTTPS_PROXY or HTTP_PROXY, or list the host in NO_PROXY",
}


def with_advice(words: str, reason: str | None) -> str:
    """`words` describe a failure with this reason, of a page or of the robots.txt before it."""
    advice = _ADVICE.get((reason or "").removeprefix("robots_"))
    return f"{words}. {advice}" if advice else words
