"""The JSON of Flickr's API and of its account export, as plain rows."""

import re
from typing import Any

from tagkd.core.errors import UserError

EXPORT_NAME = re.compile(r"photo_\d+\.json", re.IGNORECASE)
_CALLBACK = re.compile(r"\s*jsonFlickrApi\((.*)\)[\s;]*", re.DOTALL)


def without_callback(text: str) -> str:
    """The API wraps its answer in a JavaScript call, unless it is asked not to."""
    wrapped = _CALLBACK.fullmatch(text)
    return wrapped[1] if wrapped else text


def _tag(item: Any) -> Any:
    """`raw` is what the owner typed. `_content` is the same without spaces or capitals."""
    if isinstance(item, dict):
        return next((item[key] for key in ("raw", "tag", "_content") if key in item), item)
    return item


def tag_list(cell: Any) -> Any:
    """A cell of Flickr's tag objects as a list of texts. Any other cell stays as it is."""
    if isinstance(cell, dict) and cell.keys() <= {"tag"}:
        cell = cell.get("tag", [])
        cell = cell if isinstance(cell, list) else [cell]
    return list(map(_tag, cell)) if isinstance(cell, list) else cell


def _row(photo: Any) -> Any:
    if not isinstance(photo, dict):
        return photo
    if "tags" not in photo:
        raise UserError("Flickr's answer has no tags; ask for them with extras=tags")
    tags = photo["tags"]
    # An answer's `ispublic` is left out: a search finds public photos, whatever they show.
    return {"id": photo.get("id"), "tags": tags.split() if isinstance(tags, str) else tags}


def photos_in(answer: dict[str, Any]) -> list[Any] | None:
    """The photos in an answer of the API, or None if this is not one."""
    if answer.get("stat") == "fail":
        raise UserError(f"it is an error from Flickr: {answer.get('message')}")
    inner = answer.get("photo")
    if "stat" not in answer and isinstance(inner, dict) and "tags" not in inner:
        return None
    page = answer.get("photos") or answer.get("photoset") or answer
    photos = page.get("photo") if isinstance(page, dict) and "tags" not in answer else None
    if isinstance(photos, dict):
        return [_row(photos)]
    return list(map(_row, photos)) if isinstance(photos, list) and page is not answer else None
