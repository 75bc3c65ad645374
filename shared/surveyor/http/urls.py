"""URLs, normalised so that each page is known and requested under one address."""

import ipaddress
import re
from functools import lru_cache
from typing import NamedTuple

from ada_url import join_url

from surveyor.errors import UsageError

MAX_URL_LENGTH = 2048

# The public patterns are also used by the look-up page's script, so they must be valid JavaScript too.
_PARTS = re.compile(r"(https?)://(?:[^/@]*@)?(\[[^/\]]*\]|[^/:]+?)\.?(:\d+)?(/[^?#]*)(\?[^#]*)?")
MISTYPED = re.compile(r"^https?(?!://)[:/]|[\s,;]https?://|\s[\w-]+[.:][\w.:-]+/", re.I)  # a bad scheme, or two URLs
_QUOTES = ('""', "''", "<>", "``", "\u201c\u201d", "\u2018\u2019")
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_UNRESERVED = re.compile(r"[A-Za-z0-9._~-]")
TRACKING = re.compile(
    r"(?:(?:utm|mtm|pk|hsa)_[^=]*|gclid|gclsrc|gbraid|wbraid|gad_source|dclid|fbclid|msclkid|twclid|ttclid|yclid"
    r"|igshid|srsltid|li_fat_id|mc_cid|mc_eid|mkt_tok|_ga|_gl|_hsenc|_hsmi|__hs[a-z]{2}|ref_src)(?:=|$)",
    re.IGNORECASE,
)
_SESSION = r"jsessionid|phpsessid|aspsessionid[a-z]*|cfid|cftoken|oscsid|zenid|sess(?:ion)?[_-]?id"
SESSION_IN_QUERY = re.compile(rf"(?:{_SESSION})(?:=|$)|sid=[0-9a-f]{{26,}}$", re.IGNORECASE)
SESSION_IN_PATH = re.compile(rf";(?:{_SESSION})=[^/;]*|/\((?:[A-Z]\([\w-]{{20,}}\))+\)(?=/)", re.IGNORECASE)
# Some names always hold a credential. Others, such as `token=USDT` or `key=Enter`, do only if the value is long.
SECRET = re.compile(
    r"[?&;#]((?:[\w.-]*[_.-])?(?:(?:access|auth|id|refresh|private|session|security|bearer|api|oauth)[_-]?token"
    r"|(?:api|access|secret|private|auth|license|subscription)[_-]?key(?:[_-]?id)?|secret|passw(?:or)?d|pwd|jwt)"
    r"|x-(?:amz|goog)-(?:signature|credential)|awsaccesskeyid|authorization)=(?![&#]|$)"
    r"|[?&;#](token|key|auth|sig|signature|ticket)=(?!0x[0-9a-f]{40}(?:[&#]|$))(?=[^&#]*\d)[^&#]{16}",
    re.IGNORECASE,
)
ASSET = re.compile(
    r"\.(?:png|jpe?g|gif|svgz?|webp|avif|ico|bmp|tiff?|heic|psd|eps|pdf|ps|epub|mobi|docx?|xlsx?|pptx?|od[tsp]|rtf"
    r"|zip|t?gz|bz2|xz|zst|7z|rar|tar|jar|whl|deb|rpm|dmg|pkg|apk|exe|msi|iso|bin|wasm|sig|asc"
    r"|mp[34]|m4[av]|avi|mov|mkv|webm|og[gv]|wav|flac|woff2?|[ot]tf|eot"
    r"|rss|atom|[ct]sv|txt|ipynb|parquet)$",
    re.IGNORECASE,
)
# Docs name pages after their subject: /sdk/web3.js, /contracts/ERC20.sol, /api/Array.map.
_SOURCE_FILE = re.compile(r"\.(?:css|m?js|map|json|xml|ya?ml|toml|py|sol|sh|patch|diff)$", re.IGNORECASE)


class Parts(NamedTuple):
    origin: str  # scheme, host and any port that is not the scheme's own
    host: str
    port: str  # ":8443", or empty
    target: str  # path and query


def normalise(reference: str, base: str | None = None) -> str | None:
    """The address that a link means, or None unless it is an http(s) URL of at most MAX_URL_LENGTH.

    Drops the fragment, credentials, dot segments, a default port, tracking parameters and session ids. It lowers the
    host and unescapes unreserved characters. The rest stays as written. Normalising twice changes nothing.
    """
    try:
        found = _PARTS.match(join_url(base or reference, reference))
    except ValueError:
        return None
    if found is None or found[2].endswith("."):
        return None
    scheme, host, port, path, query = found.groups("")
    url = f"{scheme}://{host}{port}{_without_session(_unescape(path))}{_without_tracking(_unescape(query))}"
    return url if len(url) <= MAX_URL_LENGTH else None


def with_session(reference: str, base: str) -> str | None:
    """The path and query that a link means, if they hold a session id."""
    try:
        found = _PARTS.match(join_url(base, reference))
    except ValueError:
        return None
    path, query = found.groups("")[3:] if found else ("", "")
    has_one = SESSION_IN_PATH.search(path) or any(map(SESSION_IN_QUERY.match, query[1:].split("&")))
    return path + query if has_one and len(path + query) <= MAX_URL_LENGTH else None


def base_of(page: str, base_href: str | None) -> str:
    """What a page's links are relative to."""
    return (base_href and normalise(base_href, page)) or page


def typed(text: str) -> str | None:
    """A URL as a person types it. Without a scheme it is https, or http on this machine."""
    text = text.strip()
    if text[:1] + text[-1:] in _QUOTES:
        text = text[1:-1].strip()
    before_query = text.partition("?")[0]
    if MISTYPED.search(before_query):
        return None
    if "://" in before_query:
        return normalise(text)
    if text.startswith(("/", ".")) or "@" in text.partition("/")[0]:
        return None
    url = normalise(f"https://{text}")
    return normalise(f"http://{text}") if url and is_loopback(parts(url).host) else url


def required(text: str) -> str:
    """As `typed`, but what is no URL raises UsageError."""
    if (url := typed(text)) is None:
        raise UsageError(f"{text[:200]!r} is not an http or https URL of at most {MAX_URL_LENGTH} characters")
    return url


def spellings(url: str) -> list[str]:
    """The addresses that a person who typed this one may have meant, likeliest first. The query is never dropped."""
    origin, _, _, target = parts(url)
    path, mark, query = target.partition("?")
    folder = re.sub(r"/index\.html?$", "/", path)
    bare = folder.removesuffix("/")
    paths = filter(None, (path, folder, f"{bare}/", bare, f"{bare}/index.html", f"{bare}/index.htm"))
    other = (
        origin.replace("https:", "http:", 1) if origin.startswith("https:") else origin.replace("http:", "https:", 1)
    )
    found = (normalise(f"{start}{each}{mark}{query}") for each in paths for start in (origin, other))
    return list(dict.fromkeys(filter(None, found)))


@lru_cache(maxsize=8192)
def parts(url: str) -> Parts:
    """The pieces of a normalised URL."""
    path_start = url.index("/", 8)
    authority = url[url.index("//") + 2 : path_start]
    host = authority if authority.endswith("]") else authority.rpartition(":")[0] or authority
    return Parts(url[:path_start], host, authority[len(host) :], url[path_start:])


def folder(address: str) -> str:
    """A URL or a path, up to its path's last slash."""
    path = address.partition("?")[0]
    return path[: path.rindex("/") + 1]


def identity(url: str) -> str:
    """What to compare or hash: `%c3` and `%C3` are one page, though it is requested as it was first written."""
    return _ESCAPE.sub(lambda found: found[0].upper(), url) if "%" in url else url


def secret_parameter(url: str) -> str | None:
    """The name of a parameter that seems to hold a credential. Such a URL is never requested or recorded."""
    found = SECRET.search(url) if "=" in url else None
    return found and (found[1] or found[2])


def publishable(href: str) -> str | None:
    """A link as it was written, less its login, session ids and tracking parameters. None if it holds a credential."""
    if secret_parameter(href):
        return None
    if "@" in href:
        href = re.sub(r"^((?:[A-Za-z]+:)?//)[^/?#]*@", r"\1", href)
    address, hash_mark, fragment = href.partition("#")
    path, question_mark, query = address.partition("?")
    return _without_session(path) + _without_tracking(question_mark + query) + hash_mark + fragment


def is_asset(url: str) -> bool:
    """Whether the path names an image, archive or document, or one of Cloudflare's own addresses. None is a page."""
    path = parts(url).target.partition("?")[0]
    return _is_file_suffix(ASSET.search(path[-9:])) or path.startswith("/cdn-cgi/")


def is_named_like_source(url: str) -> bool:
    """Whether the path ends like a source file. It may still be a page about that file."""
    return _is_file_suffix(_SOURCE_FILE.search(parts(url).target.partition("?")[0][-7:]))


def _is_file_suffix(found: re.Match[str] | None) -> bool:
    """A capitalised word, as in `System.Xml` or `Data.Map`, is part of a name."""
    return found is not None and not re.match(r"\.[A-Z][a-z]", found[0])


def address_literal(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = address_literal(host)
    return address.is_loopback if address else host == "localhost"


def unescape_unreserved(text: str) -> str:
    return _ESCAPE.sub(lambda found: c if _UNRESERVED.match(c := chr(int(found[0][1:], 16))) else found[0], text)


def _unescape(text: str) -> str:
    # Next to a stray percent sign, unescaping could spell a new escape: "%%36%31" would become "%61".
    return text if "%" not in text or _STRAY_PERCENT.search(text) else unescape_unreserved(text)


def _without_session(path: str) -> str:
    """Java puts a session id in the path as `;jsessionid=...`, and ASP.NET as `/(S(...))`."""
    return SESSION_IN_PATH.sub("", path) if ";" in path or "(" in path else path


def _without_tracking(query: str) -> str:
    if not query:
        return query
    kept = [pair for pair in query[1:].split("&") if not TRACKING.match(pair) and not SESSION_IN_QUERY.match(pair)]
    # A stray percent sign may have left with a dropped pair, and freed the others to be unescaped.
    return "" if not kept else query if len(kept) == query.count("&") + 1 else _unescape("?" + "&".join(kept))
