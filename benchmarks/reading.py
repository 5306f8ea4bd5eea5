"""How well a scan finds small secrets and faces: python -m benchmarks.reading

It needs closeups, DIPA2 and flickr25 in $TAGKD_DATA_DIR. The rules and thresholds were chosen with
`--part=tuning`. What it draws stays in `--folder`, for a look at the errors that it lists.
"""

import concurrent.futures
import functools
import os
import pathlib
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from absl import app, flags
from PIL import Image

import tagkd
from benchmarks import closeups, drawn_texts, harness
from benchmarks.estimates import Estimate, share, table
from tagkd.privacy.pixels import sources
from tagkd.privacy.pixels.settings import PixelSettings
from tagkd.scan.findings import Finding

_PART = flags.DEFINE_enum("part", "reported", closeups.PARTS, "Which half of the data.")
_FOLDER = flags.DEFINE_string("folder", "build/drawn", "Where the drawn photos are kept.")
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")

Drawing = Callable[[], Image.Image]


def scenes(part: str) -> list[pathlib.Path]:
    """Harmless photos, in a random order, as backgrounds."""
    paths = sources.harmless_paths(PixelSettings(), "train" if part == "tuning" else "test")
    return [paths[index] for index in np.random.default_rng(0).permutation(len(paths))]


def drawn(folder: pathlib.Path, drawings: Mapping[str, Drawing]) -> list[pathlib.Path]:
    """The file of each drawing, by its name. One that is there is not drawn again."""
    folder.mkdir(parents=True, exist_ok=True)

    def draw(name: str) -> pathlib.Path:
        if not (folder / name).exists():
            drawings[name]().save(folder / name, quality=88, compress_level=1)
        return folder / name

    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as threads:
        return list(threads.map(draw, drawings))


def note_files(part: str, folder: pathlib.Path) -> list[pathlib.Path]:
    """A photo for each note. The notes' widths take turns."""
    backgrounds, widths = scenes(part), drawn_texts.NOTE_WIDTHS
    drawings: dict[str, Drawing] = {
        f"note{n:03}.jpg": functools.partial(
            drawn_texts.note, x.text, backgrounds[n], widths[n % 3]
        )
        for n, x in enumerate(drawn_texts.texts(part, "note"))
    }
    return drawn(folder / part, drawings)


def _flagged(findings: Sequence[Finding]) -> np.ndarray:
    return np.array([finding.decision != "public" for finding in findings])


def _by_its_text(findings: Sequence[Finding]) -> np.ndarray:
    return np.array([any(x["source"] == "text" for x in one.detections) for one in findings])


def _list_errors(findings: Sequence[Finding], is_wrong: np.ndarray, about: Sequence[str]) -> None:
    for index in np.flatnonzero(is_wrong).tolist():
        print(f"wrong: {pathlib.Path(findings[index].id).name} {about[index]!r:.150}", end=" ")
        print(findings[index].because)


def of_texts(
    medium: str, texts: Sequence[drawn_texts.Text], findings: Sequence[Finding]
) -> dict[str, dict[str, Estimate]]:
    """For secrets and for harmless texts, how many are flagged, and how many by what was read."""
    flagged, by_text = _flagged(findings), _by_its_text(findings)
    kinds = np.array([text.kind for text in texts])
    languages = np.array([text.language for text in texts])
    is_secret = kinds != "harmless"
    groups = {f"{medium}s with a secret": is_secret, f"harmless {medium}s": ~is_secret}
    if medium == "note":
        for number, parts in enumerate(drawn_texts.NOTE_WIDTHS):
            groups[f"1/{parts} of the width"] = is_secret & (np.arange(len(texts)) % 3 == number)
        groups |= {name: is_secret & (languages == name) for name in sorted(set(languages))}
    groups |= {f"{medium}s: {name}": kinds == name for name in sorted(set(kinds[is_secret]))}
    _list_errors(findings, np.where(is_secret, ~by_text, flagged), [x.text for x in texts])
    return {
        name: {"flagged": share(flagged[rows]), "by its text": share(by_text[rows])}
        for name, rows in groups.items()
    }


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves."""
    tagkd.prepare()
    part, folder = _PART.value, pathlib.Path(_FOLDER.value)
    scanner = tagkd.Scanner()
    rows = of_texts("note", drawn_texts.texts(part, "note"), scanner.scan(note_files(part, folder)))

    screens = drawn_texts.texts(part, "screen")
    drawings: dict[str, Drawing] = {
        f"screen{n:03}.png": functools.partial(drawn_texts.screen, x.text)
        for n, x in enumerate(screens)
    }
    files = drawn(folder / part, drawings)
    rows["screens, not allowed"] = {"flagged": share(_flagged(scanner.scan(files)))}
    rows |= of_texts("screen", screens, tagkd.Scanner(allow=["screen"]).scan(files))

    for name, is_private in (("signs", False), ("plates", True)):
        found = scanner.scan(closeups.photos(name, part))
        _list_errors(found, _flagged(found) != is_private, [name] * len(found))
        rows[name] = {"flagged": share(_flagged(found)), "by its text": share(_by_its_text(found))}

    # The probe has learnt from the faces of DIPA2's even rows, which are those of the tuning half.
    faces = closeups.sharp_faces("crowds", part)
    faces += closeups.sharp_faces("faces", part) if part == "reported" else []
    pairs = enumerate(zip(faces, scenes(part), strict=False))
    drawings = {
        f"face{n:03}.jpg": functools.partial(closeups.with_a_small_face, *x) for n, x in pairs
    }
    found = scanner.scan(drawn(folder / part, drawings))
    _list_errors(found, ~_flagged(found), ["a face"] * len(found))
    rows["one face of 1/16 of the width"] = {"flagged": share(_flagged(found))}

    print(table("Flagged by a scan", rows))
    harness.save(_OUTPUT.value, part=part, flagged=rows)


if __name__ == "__main__":
    app.run(main)
