"""The hosts that a message's links lead to, also from behind redirectors and safe-link wrappers."""

from binascii import a2b_base64
from typing import Final

from mypy_extensions import i64

from spamnb import limits
from spamnb.mail.hosts import host_at, is_slash, readable_host, unescaped

# The recipient's gateway rewrites good and bad links alike, so these hosts say nothing. The sender
# chooses any other redirector, which therefore counts along with its target.
_GATEWAYS: Final = (
    ".safelinks.protection.outlook.com",
    ".safelinks.protection.office365.us",
    ".urldefense.com",
    ".urldefense.us",
    ".urldefense.proofpoint.com",
    ".mimecast.com",
    ".mimecastprotect.com",
    ".linkprotect.cudasvc.com",
    ".secure-web.cisco.com",
    ".protection.sophos.com",
    "-ctp.trendmicro.com",
    ".ctp.trendmicro.com",
    ".clicktime.symantec.com",
    ".protect2.fireeye.com",
    ".protect.checkpoint.com",
    ".avanan.click",
    ".atpscan.global.hornetsecurity.com",
)
_TAIL_CHARS: Final = 8  # most hosts are ruled out by one look-up of so many
_GATEWAY_TAILS: Final = {gateway[-_TAIL_CHARS:] for gateway in _GATEWAYS}

# How a link starts inside another. One pass compares the last four characters with each of these.
_HTTP: Final = 0x68747470  # "http"
_LOWER_CASE: Final = 0x20202020
_BASE64_HTTP: Final = 0x61485230  # "aHR0"
_BASE64_JSON: Final = 0x65794A  # "eyJ", which is '{"'
_SLASHES: Final = 0x3D2F2F  # "=//"
_ESCAPED_SLASH: Final = 0x3D253266  # "=%2f"


def urls_in(text: str) -> list[str]:
    """The links in a plain text."""
    urls: list[str] = []
    length = i64(len(text))
    colon = i64(text.find(":"))
    while 0 <= colon < length - 1:
        end = colon + 1
        if is_slash(ord(text[end])):
            start = colon
            while start > 0 and ord("a") <= ord(text[start - 1]) | 32 <= ord("z"):
                start -= 1
            if text[colon : colon + 3] == "://" or _is_web(text[start:colon]):
                while end < length and not _ends_url(ord(text[end])):
                    end += 1
                urls.append(text[start:end])
        colon = text.find(":", end)
    return urls


def _ends_url(code: i64) -> bool:
    if code > 127:
        return chr(code).isspace() or chr(code) in "。、，！？）」"
    return code <= ord(" ") or code in (ord("<"), ord(">"), ord('"'), ord("'"))


def _is_web(scheme: str) -> bool:
    """After these schemes, a browser accepts any number of slashes."""
    return scheme == "https" or scheme == "http" or scheme.lower() in ("https", "http")


def hosts_of(urls: list[str]) -> list[str]:
    """Each once, in lower case and Unicode. Of too many, the first and the last are kept."""
    if not urls:
        return []
    found: dict[str, bool] = {}  # whether each is a gateway
    for url in urls:
        if not url.startswith("data:"):
            _follow(url, limits.LINK_DEPTH, found)
    hosts, most = [host for host, is_gateway in found.items() if not is_gateway], limits.LINK_HOSTS
    if len(hosts) > most:
        hosts = hosts[: most - most // 3] + hosts[len(hosts) - most // 3 :]
    return list({readable_host(host): None for host in hosts})


def _follow(url: str, depth: i64, found: dict[str, bool]) -> None:
    """Adds the link's host, and those of the links that it carries."""
    url = url.strip()
    if "\n" in url or "\r" in url or "\t" in url:  # which browsers ignore
        url = url.replace("\n", "").replace("\r", "").replace("\t", "")
    start = _after_scheme(url)
    if start >= 0:
        _add_host(url, start, found)
    _add_carried(url, max(start, 0), depth, found)


def _after_scheme(url: str) -> i64:
    """Negative if the link names no host."""
    if len(url) > 1 and is_slash(ord(url[0])) and is_slash(ord(url[1])):
        return 0
    colon = i64(url.find(":"))
    if colon >= 0 and (url[colon : colon + 3] == "://" or _is_web(url[:colon])):
        return colon + 1
    return -1


def _add_host(url: str, start: i64, found: dict[str, bool]) -> None:
    host = host_at(url, start)
    if not host:
        return
    if host not in found:
        found[host] = _is_gateway(host)
    # Two wrappers name a target without a scheme: Mimecast, and Google's cache of mobile pages.
    marker = "domain=" if found[host] else "/amp/" if "google." in host else ""
    if marker:
        target = url[start : start + limits.HEADER_CHARS].partition(marker)[2]
        if target := host_at(target.removeprefix("s/"), 0):
            found.setdefault(target, _is_gateway(target))


def _is_gateway(host: str) -> bool:
    return host[-_TAIL_CHARS:] in _GATEWAY_TAILS and ("." + host).endswith(_GATEWAYS)


def _add_carried(url: str, start: i64, depth: i64, found: dict[str, bool]) -> None:
    """No character is decoded twice at one depth, which keeps the time linear."""
    length = i64(len(url))
    last: i64 = 0
    i = start
    while i < length:
        last = (last << 8 | i64(ord(url[i])) & 0xFF) & 0xFFFFFFFF
        i += 1
        if last | _LOWER_CASE == _HTTP:
            i = _add_spelled(url, i - 4, depth, found)
        elif last == _BASE64_HTTP:
            i = _add_base64(url, i - 4, depth, found)
        elif last & 0xFFFFFF == _BASE64_JSON:
            i = _add_base64(url, i - 3, depth, found)
        elif last & 0xFFFFFF == _SLASHES:
            _add_host(url, i, found)
        elif last | 0x20 == _ESCAPED_SLASH and url[i : i + 3].lower() == "%2f":
            i = _add_escaped(url, i - 3, ord("%"), depth, found)
        else:
            continue
        last = 0


def _add_spelled(url: str, start: i64, depth: i64, found: dict[str, bool]) -> i64:
    """Reads what starts with "http". Like the two below, it returns where to go on."""
    colon = start + 4
    if colon < len(url) and ord(url[colon]) | 32 == ord("s"):
        colon += 1
    after = url[colon : colon + 3].lower()
    if after.startswith((":/", ":\\")):
        _add_host(url, colon + 1, found)
    elif after in ("%3a", "%25", ":%2"):
        return _add_escaped(url, start, ord("%"), depth, found)
    elif after in ("-3a", "*3a"):  # Proofpoint's second and third versions
        return _add_escaped(url, start, ord(after[0]), depth, found)
    return colon


def _add_escaped(url: str, start: i64, escape: i64, depth: i64, found: dict[str, bool]) -> i64:
    end = i64(url.find("&", start))
    if end < 0:
        end = len(url)
    if depth > 0:
        value = url[start:end].replace("_", "/") if escape == ord("-") else url[start:end]
        _follow(unescaped(value, escape), depth - 1, found)
    return end


def _add_base64(url: str, start: i64, depth: i64, found: dict[str, bool]) -> i64:
    end = start
    while end < len(url) and _is_base64(ord(url[end])):
        end += 1
    if depth > 0:
        digits = url[start : end - 1 if (end - start) % 4 == 1 else end]
        decoded = a2b_base64(digits.replace("-", "+").replace("_", "/") + "==")
        # A slash may have been the path's own, and then what follows it decodes to noise.
        text = decoded.decode("utf-8", "replace").partition("\ufffd")[0]
        if text.startswith("{"):
            for string in text.split('"'):
                if "http" in string:
                    _follow(string, depth - 1, found)
        else:
            _follow(text, depth - 1, found)
    return end


def _is_base64(code: i64) -> bool:
    """In either alphabet."""
    if ord("a") <= code | 32 <= ord("z") or ord("/") <= code <= ord("9"):
        return True
    return code == ord("+") or code == ord("-") or code == ord("_")
