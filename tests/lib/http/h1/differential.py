"""Makes seeded HTTP/1 messages, and judges the parser's transcripts of them against h11.

usage: differential.py make|judge SEED COUNT FILE

Only the first message of each input is compared. transcript.h describes the transcripts.
"""

import collections
import random
import re
import sys
from collections.abc import Iterable

import h11

REQUEST, RESPONSE, RESPONSE_TO_HEAD = range(3)

# Where twill refuses and h11 may not: twill's cause, what the input must have, and why.
STRICTER = [
    (
        "Content-Length is (repeated|not one)",
        rb"content-length:.*(,|content-length:)",
        "RFC 9110 8.6 lets equal lengths be merged or refused",
    ),
    ("Content-Length is too large", rb"\d{19}", "Python's numbers have no limit"),
    (
        "comes with Transfer-Encoding",
        rb"(?=.*content-length:).*transfer-encoding:",
        "RFC 9112 6.1 lets a length beside a coding be refused",
    ),
    ("1.0 has no Transfer", rb"HTTP/1\.0.*transfer-encoding:", "RFC 9112 6.1 calls it faulty"),
    ("is folded", rb"\n[ \t]", "RFC 9112 5.2 lets a server refuse folds"),
    (
        "has a control|status line is malformed",
        rb"[\x01-\x08\x0e-\x1f\x7f]",
        "RFC 9110 5.5 has no controls in values",
    ),
    (
        "Host is malformed",
        rb"\nhost:(?![ \t]*[\w.-]+(:\d*)?[ \t]*\r?\n\S)",
        "RFC 9112 3.2 requires 400, and h11 does not look",
    ),
    ("Host is missing", rb"HTTP/1\.[2-9]", "RFC 9110 2.5 has later minor versions read as 1.1"),
    ("target is neither|target's host|only OPTIONS", rb"^\s*\S+ [^/]", "h11 takes any target"),
    ("has a fragment", rb"^\s*\S+ \S*#", "RFC 9112 3.2 has no fragment in a target"),
    ("not HTTP/1$", rb"HTTP/[02-9]", "h11 leaves versions to its caller"),
    ("CONNECT", rb"^\s*CONNECT ", "twill is no proxy"),
    ("Expect", rb"\nexpect:", "RFC 9110 10.1.1 allows 417, which h11 leaves to its caller"),
    ("extension is malformed", rb"\n[0-9a-f]+;", "h11 skips extensions unread"),
    ("size is malformed", rb"\n[0-9a-f]+[ \t]+\r\n", "RFC 9112 7.1 has no space after a size"),
    ("size is too large", rb"\n[0-9a-f]{16}", "Python's numbers have no limit"),
    ("data does not end in CRLF", rb"chunked", "h11 0.14 skips those two bytes unread"),
    (
        "after the last chunk",
        rb"\n0+[^\n]*\r\n(.*[^\r])?\n",
        "twill has no bare LF in chunk framing",
    ),
]

# Where h11 refuses and twill may not: h11's message, what the input must have, and why.
LOOSER = [
    ("illegal request line", rb"^\S+ \S*[\x80-\xff]", "clients do send raw UTF-8 in targets"),
    (
        "Only Transfer-Encoding|multiple Transfer",
        rb"transfer-encoding:([^\n]*,|\s*\n)",
        "RFC 9110 5.6.1 has empty list elements ignored",
    ),
    (
        "Content-Length|Transfer-Encoding",
        rb"^HTTP/1.\d (1\d\d|204|304)|^HEAD:",
        "RFC 9112 6.3 ignores the framing of a response that can have no body",
    ),
    (
        "Content-Length|Transfer-Encoding",
        rb"\n0+(;[^\n]*)?\r\n.*(content-length|transfer-encoding):",
        "twill drops framing fields from trailers",
    ),
    (
        "illegal chunk header",
        rb"\n[0-9a-f]+[ \t]+;|\n0[0-9a-f]{20}",
        "RFC 9112 7.1 allows space before an extension, and any number of zeros",
    ),
    ("without a pending proposal", rb"^HTTP/1.\d 101", "the client checks this, not the parser"),
]

METHODS = b"GET POST PUT OPTIONS get M-SEARCH CONNECT".split()
TARGETS = b"/ /a/b?c=d&e /%41%zz //a /a /b /c * http://a:1/p?q HTTPS://a /\xc3\xa9 /a#b".split()
STATUSES = b"200 OK|200 OK|200 |200|404 Not Found|204 x|304 x|100 Continue|999 \xe9".split(b"|")
HEADERS = (
    b'Accept: */*|X-A:1|x-a: \t2 \t|Empty:|Cookie: a=b; c="d"|X: \xff\x80|Long-Name_1: a  b\tc|'
    b"Connection: close|Connection: Keep-Alive|Connection: a, CLOSE|Expect: 100-continue"
).split(b"|")
ODD_HEADERS = (
    b"Host: b|Content-Length: 3|Content-Length: 3, 3|Content-Length: 99999999999999999999|A : b|"
    b"Transfer-Encoding: chunked|Transfer-Encoding: gzip|Transfer-Encoding:| folded|Expect: x"
).split(b"|")
NOISE = [bytes([c]) for c in b'\r\n \t\0\x01\x0b\x7f\x80:;,="\\01af-+/#@'] + [b"\r\n", b""]
FRAMING = "connection content-length keep-alive proxy-connection transfer-encoding upgrade".split()


def make_chunks(rng: random.Random) -> bytes:
    chunks = b""
    for size in [rng.randint(1, 20) for _ in range(rng.randrange(3))] + [0]:
        chunks += rng.choice([b"%x", b"%X", b"%03x"]) % size
        chunks += rng.choice([b"", b"", b";a", b";a=b", b';a="b;\\""']) + b"\r\n"
        chunks += rng.randbytes(size) + b"\r\n" if size else b""
    trailers = rng.sample(HEADERS, rng.randrange(3))
    return chunks + b"".join(line + b"\r\n" for line in trailers) + b"\r\n"


def make_input(rng: random.Random) -> tuple[int, bytes]:
    kind = rng.choice([REQUEST] * 6 + [RESPONSE] * 3 + [RESPONSE_TO_HEAD])
    version = rng.choice([b"HTTP/1.1"] * 5 + [b"HTTP/1.0"])
    lines = rng.choices(HEADERS, k=rng.randrange(4)) + rng.sample(ODD_HEADERS, rng.random() < 0.2)
    if kind == REQUEST:
        start = b" ".join([rng.choice(METHODS), rng.choice(TARGETS), version])
        lines.append(b"Host: " + rng.choice([b"a", b"example.com:80", b"[::1]"]))
    else:
        start = version + b" " + rng.choice(STATUSES)
    body = rng.randbytes(rng.randrange(12))
    framing = rng.randrange(3)
    if framing == 1:
        lines.append(b"Content-Length: %d" % len(body))
    elif framing == 2:
        lines.append(rng.choice([b"Transfer-Encoding: chunked", b"transfer-encoding:Chunked"]))
        body = make_chunks(rng)
    rng.shuffle(lines)
    data = rng.choice([b"\r\n"] * 7 + [b"\n"]).join([start, *lines, b"", body])
    for _ in range(rng.choice([0, 0, 1, 1, 1, 2])):
        at = rng.randrange(len(data))
        data = data[:at] + rng.choice(NOISE) + data[at + rng.randrange(2) :]
    return kind, data


def escape(data: bytes) -> str:
    return re.sub(r"[^ -~]|[|\\]", lambda m: f"\\x{ord(m[0]):02x}", data.decode("latin-1"))


def describe_fields(fields: Iterable[tuple[bytes, bytes]]) -> list[str]:
    return [f"{escape(name)}={escape(value)}" for name, value in fields]


def describe_start(event: h11.Request | h11.Response | h11.InformationalResponse) -> str:
    version = "1.0" if event.http_version == b"1.0" else "1.1"
    if not isinstance(event, h11.Request):
        return f"{event.status_code} {version}"
    target, host = event.target, dict(event.headers).get(b"host", b"")
    if absolute := re.fullmatch(rb"(?i)https?://([^/?]*)(/?)(.*)", target):
        is_star = event.method == b"OPTIONS" and not absolute[2] + absolute[3]
        target, host = b"*" if is_star else b"/" + absolute[3], absolute[1]
    return f"{escape(event.method)} {escape(target)} {version} @{escape(host)}"


def transcribe_with_h11(kind: int, data: bytes) -> list[str]:
    peer = h11.Connection(h11.SERVER if kind == REQUEST else h11.CLIENT)
    if kind != REQUEST:
        method = "GET" if kind == RESPONSE else "HEAD"
        peer.send(h11.Request(method=method, target="/", headers=[("Host", "a")]))
    peer.receive_data(data)
    try:
        head = peer.next_event()
        if not isinstance(head, (h11.Request, h11.Response, h11.InformationalResponse)):
            return ["..."]
        items = [describe_start(head), *describe_fields(head.headers)]
        if isinstance(head, h11.InformationalResponse):
            return [*items, "<>", "."]
        body = b""
        while isinstance(event := peer.next_event(), h11.Data):
            body += event.data
    except h11.ProtocolError as error:
        return [f"!{error}"]
    if not isinstance(event, h11.EndOfMessage):
        return [*items, f"<{escape(body)}>", "..."]
    trailers = [field for field in event.headers if field[0].decode() not in FRAMING]
    return [*items, f"<{escape(body)}>", *describe_fields(trailers), "."]


def first_message(transcript: str) -> list[str]:
    """Leaves out what h11 does not tell: whether to keep alive, and to continue."""
    items = transcript.split("|")
    items = items[: items.index(".") + 1] if "." in items else items
    items[0] = re.sub(" (keep|close)( continue)?$", "", items[0])
    return items[-1:] if re.match(r"!\d{3} ", items[-1]) else items


def loosely(items: list[str]) -> list[str]:
    """h11 makes one space of a fold, and rewrites the framing fields that it has checked."""
    kept = (i for i in items if not i.startswith(("content-length=", "transfer-encoding=")))
    return [re.sub(r"( |\\x09)+", " ", item) for item in kept]


def find_reason(table: list[tuple[str, bytes, str]], message: str, data: bytes) -> str | None:
    for cause, evidence, reason in table:
        if re.search(cause, message) and re.search(evidence, data, re.I | re.S):
            return f"{cause}: {reason}"
    return None


def compare(kind: int, data: bytes, ours: list[str]) -> str | None:
    """Returns how the two agree, or why they may differ, or None."""
    # RFC 9112 2.2 has empty lines before a message ignored, which h11 does not do.
    data = re.sub(rb"^(\r?\n)+", b"", data)
    theirs = transcribe_with_h11(kind, data)
    we_refuse, they_refuse = (len(t) == 1 and t[0][0] == "!" for t in (ours, theirs))
    if we_refuse and they_refuse:
        return "both refuse"
    if we_refuse and theirs[-1] == "..." and (len(theirs) == 1 or "chunk's line" in ours[0]):
        return "twill refuses an unfinished line or head, where h11 waits for its end"
    if we_refuse:
        return find_reason(STRICTER, ours[0], data)
    if they_refuse and ours == ["..."] and data[:1] == b"\r":
        return "twill waits for the LF of an empty line"
    if they_refuse:
        return find_reason(LOOSER, theirs[0], b"HEAD:" * (kind == RESPONSE_TO_HEAD) + data)
    if ours == theirs:
        return "both parse the same"
    if loosely(ours) == loosely(theirs) and re.search(
        rb"(?is)\n[ \t]|chunked|length:.*(,|length:)", data
    ):
        return "both parse the same, but for h11's rewriting"
    return None


def judge(inputs: list[tuple[int, bytes]], transcripts: list[str]) -> bool:
    outcomes: collections.Counter[str | None] = collections.Counter()
    for (kind, data), transcript in zip(inputs, transcripts, strict=True):
        outcome = compare(kind, data, first_message(transcript))
        outcomes[outcome] += 1
        if outcome is None and outcomes[None] <= 10:
            theirs = "|".join(transcribe_with_h11(kind, data))
            print(f"{data!r}\n  twill: {transcript}\n  h11:   {theirs}", file=sys.stderr)
    for outcome, count in outcomes.most_common():
        print(f"{count:7} {outcome or 'UNEXPLAINED'}")
    return outcomes[None] == 0 and outcomes["both parse the same"] >= len(inputs) // 5


def main(action: str, seed: str, count: str, path: str) -> bool:
    rng = random.Random(int(seed))
    inputs = [make_input(rng) for _ in range(int(count))]
    if action == "make":
        with open(path, "wb") as file:
            file.writelines(bytes([k]) + len(data).to_bytes(2, "big") + data for k, data in inputs)
        return True
    with open(path, encoding="ascii") as file:
        return judge(inputs, file.read().splitlines())


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
