"""Photos to classify, from a folder of YFCC100M's files and its table of tags."""

from tagkd.core.console import log, report_count
from tagkd.core.errors import require
from tagkd.core.files import local
from tagkd.data.cleaning import clean_tag, clean_tags
from tagkd.data.records import Photo
from tagkd.data.tables.yfcc import read_yfcc
from tagkd.media import paths


def read_yfcc_album(folder: str, metadata: str, keyword: str) -> list[Photo]:
    """The photos in `folder`, each named by its Flickr id, that YFCC100M tags with `keyword`."""
    root = local(folder).absolute()
    keyword = clean_tag(keyword)
    require(root.is_dir(), f"no such folder: {folder}")
    files = paths.Finder(root).by_flickr_id
    require(files, f"{folder} has no photos that are named by a Flickr id")
    photos = {}
    absent = []
    for row in read_yfcc(metadata):
        tags = clean_tags(row.tags)
        if not keyword or any(f" {keyword} " in f" {tag} " for tag in tags):
            if row.id in files:
                own = tuple(tag for tag in tags if tag != keyword)  # All of them have that one.
                photos[row.id] = Photo(row.id, files[row.id], own)
            else:
                absent.append(row.id)
    require(photos, f"no photo in {folder} is listed in {metadata} with the tag {keyword!r}")
    report_count(f"photos that {metadata} names and the folder lacks", absent)
    there = len(set(files.values()))
    log.info("%s of the %s photos in %s are used", f"{len(photos):,}", f"{there:,}", folder)
    return list(photos.values())
