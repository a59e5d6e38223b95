"""Read a web page as Markdown."""

import gzip
import re
from urllib.parse import quote, urljoin
from urllib.request import Request, urlopen

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter

MAX_BYTES = 5 * 2**20


def read_web_page(url: str, timeout: float = 30) -> str:
    """Fetch an http or https address. HTML becomes Markdown, and other text is returned as it is."""
    if not re.match("https?://", url, re.IGNORECASE):
        raise ValueError(f"{url!r} does not start with http:// or https://")
    request = Request(
        quote(url, safe="%/:=&?~#+!$,;'@()*[]"), headers={"User-Agent": "Mozilla/5.0 (freeact-reflexion)"}
    )
    with urlopen(request, timeout=timeout) as reply:
        stream = gzip.GzipFile(fileobj=reply) if reply.headers.get("Content-Encoding") == "gzip" else reply
        data, kind, charset = (
            stream.read(MAX_BYTES + 1),
            reply.headers.get_content_type(),
            reply.headers.get_content_charset(),
        )
        address = reply.url
    cut = "\n\n[The page was cut at 5 MB.]" * (len(data) > MAX_BYTES)
    if "html" in kind:
        return to_markdown(data, address, charset) + cut
    if kind.startswith("text/") or kind.endswith(("json", "xml")):
        return str(data.decode(charset or "utf-8", errors="replace")) + cut
    raise ValueError(f"{url} is {kind}, not a page. Download it with urllib.request.urlretrieve.")


def to_markdown(html: bytes, address: str = "", charset: str | None = None) -> str:
    page = BeautifulSoup(html, "html.parser", from_encoding=charset)
    for tag in page(["script", "style", "noscript", "nav", "svg", "template", "head"]):
        tag.extract()
    for attribute in ("href", "src"):
        for tag in page.select(f"[{attribute}]"):
            target = str(tag[attribute])
            tag[attribute] = "" if target.startswith("data:") else urljoin(address, target)
    return re.sub(r"\n{3,}", "\n\n", MarkdownConverter(heading_style="ATX").convert_soup(page)).strip()
