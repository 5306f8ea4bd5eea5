"""What the fields of a photo's metadata mean, in whichever container or table they stand.

XMP, IPTC, EXIF, ExifTool's output and JSON sidecars are all read as named fields. Their names are
ExifTool's, simplified; `a/b` is the member `b` of the structure `a`.
"""

import functools
import itertools
import json
import re
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tagkd.core import encodings

EXPOSURES = ("location", "people", "caption", "owner")

# For each field of keywords, what parts the levels of a path such as `People|Family`.
KEYWORDS = {
    **dict.fromkeys(("subject", "keywords", "keyword", "xpkeywords", "tags", "tag"), "|"),
    **dict.fromkeys(("hierarchicalsubject", "weightedflatsubject", "catalogsets"), "|"),
    **dict.fromkeys(("supplementalcategories", "categories", "labelname"), "|"),
    **dict.fromkeys((f"hierarchicalkeywords{level}" for level in range(1, 7)), "|"),
    **dict.fromkeys((f"labelname{level}" for level in range(1, 7)), "|"),
    **dict.fromkeys(("tagslist", "lastkeywordxmp", "lastkeywordiptc"), "|/"),
}
_TEXTS_OF_A_TAG = ("title", "name", "label", "text", "value", "raw", "content")  # As an object.
_NAMES = {
    "location": "gpslatitude gpslongitude gpsposition gpscoordinates gpsdestlatitude latitude "
    "longitude location sublocation city locationname locationshowncity locationcreatedcity "
    "locationshownsublocation locationcreatedsublocation gpsareainformation geotag",
    "people": "personinimage personinimagename personname persondisplayname people people/name "
    "people/username regionlist/name regionname regionpersondisplayname regionacdseename",
    "caption": "description imagedescription caption captionabstract headline title objectname "
    "usercomment comment notes xptitle xpcomment xpsubject alttextaccessibility "
    "extdescraccessibility",
    "owner": "artist author creator byline xpauthor credit copyright copyrightnotice rights "
    "ownername cameraownername photographer ciemailwork citelwork creatorworkemail "
    "serialnumber bodyserialnumber cameraserialnumber internalserialnumber lensserialnumber",
}
EXPOSED_BY = {name: exposure for exposure, names in _NAMES.items() for name in names.split()}

# What cameras and programs write by themselves: no position, a file's name, their own.
_SAYS_NOTHING = re.compile(
    r"[\W_0]*|0([\W0NSEW]|deg)*|default|unknown|none|nan|screenshot|sony dsc"
    r"|\w+ digital camera|(created with gimp|created by openjpeg|creator: gd-jpeg|lavc\d"
    r"|file written by adobe|intel\(r\) jpeg library|filter: ?-?\d+;|type=\w, mode=).*"
    r"|picasa|applemark|oplus_\d+|<samsung [^>]*>|[dfs]dr|dav|[mn]de|cof|ptr|rbt|edf"
    r"|[^\n]+\.(jpe?g|png|hei[cf]|gif|webp|avif|tiff?|bmp|dng|mp4|mov)",
    re.IGNORECASE | re.DOTALL,
)
_ROTATIONS = {  # As ExifTool words them.
    "horizontal (normal)": 1,
    "mirror horizontal": 2,
    "rotate 180": 3,
    "mirror vertical": 4,
    "mirror horizontal and rotate 270 cw": 5,
    "rotate 90 cw": 6,
    "mirror horizontal and rotate 90 cw": 7,
    "rotate 270 cw": 8,
    **{str(number): number for number in range(1, 9)},
}
# The fields of sidecars by which an owner has put a photo away, with the mark that each gives.
_MARKS = {
    "trashed": "deleted",
    "intrash": "deleted",
    "inlockedfolder": "locked",
    "hidden": "hidden",
}
_CROP_EDGES = ("cropleft", "croptop", "cropright", "cropbottom")
CROP_FIELDS = ("hascrop", "cropangle", "alreadyapplied", *_CROP_EDGES)  # Lightroom's.
UNAPPLIED_EDIT = "unapplied edit"  # A field of ours: an editor hides a part of what the file shows.
GUESSED_ENCODING = "guessed encoding"  # Another: some text was in an older code page.
_STATED = {*_MARKS, *CROP_FIELDS, UNAPPLIED_EDIT, GUESSED_ENCODING}
_IPTC_BYTES = 64
_LONGEST_BOILERPLATE = 300


class Field(NamedTuple):
    """One value of a photo's metadata."""

    name: str
    text: str
    within: str = ""  # The name of the structure that holds it.


class Metadata(NamedTuple):
    """What one file says of a photo. Its members are those of `Photo`."""

    kind: str = ""  # Empty for a file that is neither a photo, a video nor a sidecar.
    keywords: tuple[str, ...] = ()
    exposes: tuple[str, ...] = ()
    orientation: int = 0
    faults: tuple[str, ...] = ()
    marks: tuple[str, ...] = ()
    crop: tuple[float, ...] = ()  # The edges of a `Region`.
    is_encoding_guessed: bool = False


@functools.lru_cache(maxsize=4096)
def simple_name(name: str) -> str:
    """A field's name without case, punctuation, namespace or ExifTool's group."""
    return re.sub(r"^.*[:}]|[\W_]+", "", name.lower())


def decoded(content: bytes) -> Generator[Field, None, str]:
    """Returns text that does not state its encoding. Yields a note if the encoding is a guess."""
    encoding = encodings.detect(content)
    if not encodings.is_unicode(encoding):
        yield Field(GUESSED_ENCODING, encoding)
    return content.decode(encoding, "replace")


def from_json_file(content: bytes) -> Iterator[Field]:
    """The fields of a JSON document. A key that stands twice keeps both of its values."""
    text = yield from decoded(content)

    def gathered(pairs: list[tuple[str, Any]]) -> list[dict[str, Any]]:
        return [{key: value} for key, value in pairs]

    try:
        yield from from_json(json.loads(text, parse_float=str, object_pairs_hook=gathered))
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error


def from_json(value: Any, name: str = "", within: str = "") -> Iterator[Field]:
    """The fields of a JSON value, at any depth."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield from from_json(member, simple_name(key), name)
    elif isinstance(value, list):
        for item in value:
            yield from from_json(item, name, within)
    elif value is not None:
        yield Field(name, str(value), within)


def interpret(fields: Iterable[Field], kind: str = "", faults: Sequence[str] = ()) -> Metadata:
    """The keywords among `fields`, what they expose, and the marks and edits that they state."""
    paths = []
    exposes = set()
    orientation = 0
    stated: dict[str, str] = {}
    for name, text, within in fields:
        text = text.strip("\0 \t\r\n")
        if name in KEYWORDS or (within in KEYWORDS and name in _TEXTS_OF_A_TAG):
            paths += _paths(name if name in KEYWORDS else within, text)
        elif name == "orientation":
            orientation = orientation or _ROTATIONS.get(text.lower(), 0)
        elif name in _STATED:
            stated.setdefault(name, text.lower())
        elif exposure := EXPOSED_BY.get(name) or EXPOSED_BY.get(f"{within}/{name}"):
            is_blank = len(text) < _LONGEST_BOILERPLATE and _SAYS_NOTHING.fullmatch(text)
            if not is_blank:
                exposes.add(exposure)
    marks = [mark for name, mark in _MARKS.items() if stated.get(name) in ("true", "yes", "1")]
    crop = _crop(stated)
    if crop is None or (UNAPPLIED_EDIT in stated and stated.get("alreadyapplied") != "true"):
        marks.append("edited")
    return Metadata(
        kind,
        _keywords(paths),
        in_order(exposes),
        orientation,
        tuple(faults),
        tuple(dict.fromkeys(marks)),
        crop or (),
        GUESSED_ENCODING in stated,
    )


def _crop(stated: Mapping[str, str]) -> tuple[float, ...] | None:
    """The edges of a crop that only an editor shows, if any. None if a copy cannot be cut to it."""
    if stated.get("hascrop") != "true" or stated.get("alreadyapplied") == "true":
        return ()
    try:
        left, top, right, bottom = (float(stated[name]) for name in _CROP_EDGES)
        is_straight = not float(stated.get("cropangle", 0))
    except (KeyError, ValueError):
        return None
    if not (is_straight and 0 <= left < right <= 1 and 0 <= top < bottom <= 1):
        return None
    return () if (left, top, right, bottom) == (0, 0, 1, 1) else (left, top, right, bottom)


def in_order(exposures: Iterable[str]) -> tuple[str, ...]:
    """Distinct exposures, in the order in which they are shown."""
    return tuple(sorted(set(exposures), key=EXPOSURES.index))


def _paths(name: str, text: str) -> list[list[str]]:
    if name == "categories":  # ACDSee's are a document of XML within the value.
        return [[level] for level in re.split("<[^>]*>", text)]
    return [re.split(f"[{KEYWORDS[name]}]", text)]


def _keywords(paths: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """Each distinct level of each path, without darktable's notes to itself."""
    own = []
    notes = set[str]()
    for path in paths:
        if path[0] == "darktable" and len(path) > 1:
            notes.update(path)
        else:
            own.append(path)
    words = []
    for path in own:
        # darktable repeats the levels of its notes as flat keywords.
        words += [level.strip() for level in path if len(path) > 1 or level not in notes]
    # A tool that knows no lists puts all keywords into one.
    pieces = (
        piece for word in without_cut_copies(words) for piece in re.split("[,;，、；\n]", word)
    )
    return tuple(dict.fromkeys(filter(None, map(str.strip, pieces))))


def without_cut_copies(words: Iterable[str]) -> list[str]:
    """The distinct `words`, without IPTC's copy of a long one, which ends at 64 bytes."""
    distinct = list(dict.fromkeys(words))
    # A cut within a character loses up to three more bytes.
    long = sorted(word for word in distinct if len(word.encode(errors="replace")) > _IPTC_BYTES - 4)
    cut = {
        word
        for word, following in itertools.pairwise(long)
        if len(word) <= _IPTC_BYTES and following.startswith(word.rstrip("?\ufffd"))
    }
    return [word for word in distinct if word not in cut]
