"""Answers listings for more keys than a real server could be given in a test."""

import bisect
import urllib.parse

from .proxy import Reply

ETAG = "0123456789abcdef0123456789abcdef"


def contents_element(key):
    return (
        f"<Contents><Key>{urllib.parse.quote(key)}</Key>"
        "<LastModified>2026-01-02T03:04:05.000Z</LastModified>"
        f"<ETag>&#34;{ETAG}&#34;</ETag><Size>1</Size>"
        "<StorageClass>STANDARD</StorageClass></Contents>"
    )


def page(keys=(), folders=(), token=None, truncated=None, elements=()):
    truncated = token is not None if truncated is None else truncated
    parts = ["<ListBucketResult><EncodingType>url</EncodingType>"]
    parts.append(f"<IsTruncated>{str(truncated).lower()}</IsTruncated>")
    if token is not None:
        parts.append(f"<NextContinuationToken>{token}</NextContinuationToken>")
    parts += [*elements, *map(contents_element, keys)]
    parts += [
        f"<CommonPrefixes><Prefix>{urllib.parse.quote(folder)}</Prefix></CommonPrefixes>"
        for folder in folders
    ]
    return Reply(200, "".join([*parts, "</ListBucketResult>"]).encode())


class ListingMock:
    """A Proxy rule for a bucket of one-byte objects."""

    def __init__(self, keys):
        self.keys = sorted(keys)
        self.elements = [contents_element(key) for key in self.keys]

    def _end_of(self, prefix):
        return bisect.bisect_left(self.keys, prefix + "\U0010ffff")

    def _list(self, query):
        prefix, room = query.get("prefix", ""), min(int(query.get("max-keys", 1000)), 1000)
        after = bisect.bisect_right(self.keys, query.get("start-after", ""))
        at = max(after, bisect.bisect_left(self.keys, prefix))
        at, end = int(query.get("continuation-token", at)), self._end_of(prefix)
        elements, folders = [], []
        if "delimiter" not in query:
            elements = self.elements[at : min(at + room, end)]
            at += len(elements)
        while at < end and len(elements) + len(folders) < room:
            name, slash, _ = self.keys[at][len(prefix) :].partition("/")
            if slash:
                folders.append(prefix + name + slash)
                at = self._end_of(folders[-1])
            else:
                elements.append(self.elements[at])
                at += 1
        return page(elements=elements, folders=folders, token=at if at < end else None)

    def __call__(self, request):
        if request.kind == "LIST":
            return self._list(request.query)
        at = bisect.bisect_left(self.keys, request.key)
        if self.keys[at : at + 1] != [request.key]:
            return Reply(404)
        headers = {"etag": f'"{ETAG}"', "last-modified": "Fri, 02 Jan 2026 03:04:05 GMT"}
        return Reply(200, b"x", headers)
