"""What an owner has deleted, hidden, locked or cropped, and what is not theirs to walk."""

import contextlib
import json
import os
import pathlib
import plistlib
import stat
import types
import zlib

import pytest
from PIL import Image

import tagkd
from tagkd.__main__ import main
from tagkd.media import placeholders
from tagkd.media.regions import Region
from tagkd.owner import workdirs
from tests.helpers import xmp
from tests.pixel_helpers import VIDEO, draw, mark

PRIVATE = ["family", "kids", "birthday"]


def kinds(row):
    return row["decision"], [x["kind"] for x in row["detections"]]


MARKED = {
    "DCIM/.trashed-1800000000-a.jpg": "deleted",
    "Trash/a.jpg": "deleted",
    "Google Fotos/Papierkorb/a.jpg": "deleted",
    "Recently Deleted/2020/a.jpg": "deleted",
    "Locked Folder/a.jpg": "locked",
    "Dossier verrouillé/a.jpg": "locked",
    ".a.jpg": "hidden",
    ".vacation/day 1/a.jpg": "hidden",
    "2019/Private/a.jpg": "hidden",
    "_hidden_/a.jpg": "hidden",
    "02 private photos/a.jpg": "hidden",
    "Mum (private)/a.jpg": "hidden",
    "Secret Garden/a.jpg": None,
    "Hidden Valley/a.jpg": None,
    "Cabin/private.jpg": None,
}


def test_the_names_of_files_and_folders(photos, model):
    for name in MARKED:
        draw(photos / name, "public")
    found = {x.id.removeprefix(f"{photos}/"): x for x in tagkd.Scanner(model).scan(photos)}
    for name, kind in MARKED.items():
        expected = ("private", [kind]) if kind else ("public", [])
        assert (found[name].decision, [x["kind"] for x in found[name].detections]) == expected, name
    assert tagkd.Scanner(model).scan_one(photos / "Trash/a.jpg").because == ["you deleted it"]


def test_the_folders_above_a_library_are_no_marks(tmp_path, scan):
    draw(tmp_path / "private/.local/photos/a.jpg", "public")
    assert scan(tmp_path / "private/.local/photos")[1]["a.jpg"]["decision"] == "public"


@pytest.mark.parametrize(
    ("field", "kind"), [("trashed", "deleted"), ("inLockedFolder", "locked"), ("hidden", "hidden")]
)
@pytest.mark.parametrize("is_set", [True, False])
def test_a_sidecars_mark_holds_for_the_edit_and_the_video_too(photos, scan, field, kind, is_set):
    draw(photos / "a.jpg", "public")
    (photos / "a.mov").write_bytes(VIDEO)
    (photos / "a.jpg.supplemental-metadata.json").write_text(json.dumps({field: is_set}))
    rows = scan(photos)[1]
    assert kinds(rows["a.jpg"]) == (("private", [kind]) if is_set else ("public", []))
    assert kinds(rows["a.mov"]) == (("private", [kind]) if is_set else ("unknown", []))


@pytest.mark.parametrize("other", ["a.mov", "a.nef"])
def test_a_damaged_sidecar_of_the_video_or_the_raw_file_holds_the_photo_back(photos, scan, other):
    draw(photos / "a.jpg", "public")
    (photos / other).write_bytes(VIDEO if other == "a.mov" else b"no raw file that can be read")
    assert scan(photos)[1]["a.jpg"]["decision"] == "public"
    (photos / f"{other}.json").write_text('{"inLockedFolder": tr')
    row = scan(photos)[1]["a.jpg"]
    assert row["decision"] == "review" and row["because"][0].startswith(f"{other}.json: ")


def with_flags(monkeypatch, name, **flags):
    """Gives a file or a folder the flags that macOS or Windows would."""
    for call in ("stat", "lstat"):

        def flagged(path, *arguments, real=getattr(os, call), **options):
            status = real(path, *arguments, **options)
            if not str(path).endswith(name):
                return status
            fields = {key: getattr(status, key) for key in dir(status) if key.startswith("st_")}
            return types.SimpleNamespace(**fields | flags)

        monkeypatch.setattr(os, call, flagged)


@pytest.mark.parametrize(
    "flags", [{"st_flags": stat.UF_HIDDEN}, {"st_file_attributes": stat.FILE_ATTRIBUTE_HIDDEN}, {}]
)
def test_a_folder_that_the_system_or_android_hides(photos, scan, monkeypatch, flags):
    draw(photos / "trip/day/a.jpg", "public")
    with_flags(monkeypatch, "/trip", **flags)
    if not flags:
        (photos / "trip/.nomedia").touch()
    rows = scan(photos)[1]
    assert (kinds(rows["a.jpg"]), kinds(rows["fine.jpg"])) == (
        ("private", ["hidden"]),
        ("public", []),
    )


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("b.jpg", {"st_flags": 0x40000000}),
        ("b.jpg", {"st_file_attributes": 0x400000}),
        (".b.jpg.icloud", {}),
        ("fine.xmp", {"st_flags": 0x40000000}),
        (".fine.xmp.icloud", {}),
    ],
)
def test_a_placeholder_is_named_and_never_opened(photos, scan, monkeypatch, tmp_path, name, flags):
    draw(photos / name, "public")
    with_flags(monkeypatch, name, **flags)
    opened, real = [], pathlib.Path.open
    monkeypatch.setattr(
        pathlib.Path, "open", lambda path, *x, **y: opened.append(path.name) or real(path, *x, **y)
    )
    status, rows, _ = scan("--fail_on_doubt", f"--report={tmp_path}/r.html", photos)
    row = rows["fine.jpg" if "fine" in name else name]
    assert (status, row["decision"]) == (1, "review" if "fine" in name else "unknown")
    assert placeholders.CAUSE in row["because"][0]
    assert "fine.jpg" in opened and name not in opened


def test_an_applications_library_is_left_out_by_name(photos, scan):
    inner = draw(photos / "Photos Library.photoslibrary/originals/a.jpg", "public")
    status, rows, notes = scan("--fail_on_doubt", photos)
    assert (status, list(rows)) == (1, ["fine.jpg"]) and "File > Export" in notes
    status, _, notes = scan(inner.parent)
    assert status == 2 and "File > Export" in notes


@pytest.mark.parametrize(
    ("original", "edit"),
    [
        ("IMG_0001.JPG", "IMG_E0001.JPG"),
        ("a.jpg", "a-edited.jpg"),
        ("a(1).jpg", "a-bearbeitet(1).jpg"),
        ("a.jpg", "a_edited.jpeg"),
        ("a.jpg", "a~2.jpg"),
        ("a-Edit.jpg", "a-Edit-Edit.jpg"),
        ("a_original.jpg", "a.jpg"),
    ],
)
def test_an_original_and_its_edit_are_one_photo(photos, scan, model, tmp_path, original, edit):
    draw(photos / original, "public", 1)
    draw(photos / edit, "public", 2)
    rows = scan(photos)[1]
    assert (kinds(rows[original]), kinds(rows[edit])) == (("private", ["edited"]), ("public", []))
    draw(photos / original, "public", 1, PRIVATE)
    assert scan(photos / edit)[1][edit]["because"][0] == "family"
    draw(photos / original, "review", 1)
    assert kinds(scan(photos / edit)[1][edit]) == ("review", ["screen"])
    mark(model, tmp_path / "work", [photos / original], True)
    assert "copy" in kinds(scan(f"--workdir={tmp_path}/work", photos)[1][edit])[1]


def test_the_edit_of_a_covered_photo_is_not_said_to_be_of_a_private_one(photos, model, tmp_path):
    scanner = tagkd.Scanner(model)
    [[(analysis, _)]] = filter(None, scanner.judged([draw(photos / "a.jpg", "review")]))
    with contextlib.closing(workdirs.open_store(tmp_path / "work")) as store:
        store.mark_covered([(scanner.seen_photo(analysis), [Region(0, 0, 0.5, 0.5)])], "boxes")
    edit = draw(photos / "a-edited.jpg", "public")
    because = tagkd.Scanner(model, workdir=tmp_path / "work").scan_one(edit).because
    assert [x for x in because if "version" in x] == ["is a version of a photo that you covered"]


def test_two_pictures_that_only_share_a_stem_are_two_photos(photos, scan):
    draw(photos / "fine.png", "private")
    assert scan(photos)[1]["fine.jpg"]["decision"] == "public"


def apple_edits(identifier, editor="com.apple.photo"):
    steps = json.dumps({"adjustments": [{"identifier": identifier, "enabled": True}]}).encode()
    data = zlib.compress(steps, wbits=-zlib.MAX_WBITS)
    return plistlib.dumps({"adjustmentData": data, "adjustmentFormatIdentifier": editor})


def develop_settings(attributes):
    names = 'xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/"'
    names += ' xmlns:darktable="http://darktable.sf.net/"'
    return xmp([]).replace(b" xmlns:dc", f" {names} {attributes} xmlns:dc".encode())


CROP = (
    'crs:HasCrop="True" crs:CropLeft="0.25" crs:CropTop="0" crs:CropRight="1" crs:CropBottom="0.5"'
)


@pytest.mark.parametrize(
    ("sidecar", "content", "size"),
    [
        ("fine.AAE", apple_edits("Crop"), None),
        ("fine.AAE", apple_edits("Effect", "com.apple.markup"), None),
        ("fine.AAE", b"damaged", None),
        ("fine.AAE", apple_edits("SmartTone"), (48, 36)),
        ("fine.jpg.pp3", b"[General]\r\nInTrash=false\r\n[Crop]\r\nEnabled=true\r\n", None),
        ("fine.jpg.pp3", b"[Spot removal]\nEnabled=true\n", None),
        ("fine.jpg.pp3", b"[General]\nInTrash=true\n", None),
        ("fine.jpg.pp3", b"[IPTC]\nKeywords=family;kids;birthday;\n", None),
        ("fine.jpg.pp3", b"[General]\nRank=0\n" + bytes(512), None),
        ("fine.jpg.pp3", b"[Crop]\nEnabled=tr", None),
        ("fine.jpg.pp3", b"[Crop]\nEnabled=false\n[Sharpening]\nEnabled=true\n", (48, 36)),
        (".picasa.ini", b"\xef\xbb\xbf[FINE.JPG]\r\nhidden=yes\r\n", None),
        ("Picasa.ini", b"[fine.jpg]\nstar=yes\n[fine.jpg]\ncrop=rect64(40000000c000ffff)\n", None),
        (".picasa.ini", b"[fine.jpg]\nfilters=enhance=1;retouch=1;\n", None),
        (".picasa.ini", b"[fine.jpg]\nkeywords=family,kids,birthday\n", None),
        (".picasa.ini", b"", None),
        ("..picasa.ini.icloud", b"[other.jpg]\n", None),
        (".picasa.ini", b"[fine.jpg]\nfilters=enhance=1;\n[other.jpg]\nhidden=yes\n", (48, 36)),
        ("fine.xmp", develop_settings(CROP), (36, 18)),
        ("fine.sync-conflict-20260102-030405-ABCDEF7.xmp", develop_settings(CROP), (36, 18)),
        ("fine.jpg (laptop's conflicted copy 2026-01-02).xmp", develop_settings(CROP), (36, 18)),
        ("fine.xmp", develop_settings(f'{CROP} crs:AlreadyApplied="True"'), (48, 36)),
        ("fine.xmp", develop_settings(f'{CROP} crs:CropAngle="2.5"'), None),
        ("fine.xmp", develop_settings('darktable:operation="crop" darktable:enabled="1"'), None),
        (
            "fine.xmp",
            develop_settings('darktable:operation="crop" darktable:enabled="0"'),
            (48, 36),
        ),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_what_an_editor_hides_does_not_go_out(photos, model, tmp_path, sidecar, content, size):
    (photos / sidecar).write_bytes(content)
    assert main(["share", str(photos), f"--model={model}", f"--output={tmp_path}/out"]) == 0
    sizes = [Image.open(path).size for path in (tmp_path / "out").iterdir()]
    assert sizes == ([size] if size else [])


@pytest.mark.parametrize(
    ("settings", "own", "expected"),
    [
        (CROP, "", ("private", ["edited"])),
        ('darktable:operation="retouch"', CROP, ("private", ["edited"])),
        (CROP, CROP.replace("0.25", "0.01"), ("private", ["edited"])),
        (CROP, CROP, ("public", [])),
        ('darktable:operation="exposure"', "", ("public", [])),
    ],
    ids=["cropped", "retouched", "cropped less", "both cropped", "brightened"],
)
def test_what_is_hidden_in_a_raw_file_holds_its_jpeg_back(photos, scan, settings, own, expected):
    (photos / "fine.nef").write_bytes(b"no raw file that can be read")
    (photos / "fine.nef.xmp").write_bytes(develop_settings(settings))
    (photos / "fine.jpg.xmp").write_bytes(develop_settings(own))
    assert kinds(scan(photos)[1]["fine.jpg"]) == expected


def test_two_sidecars_that_differ_in_their_crops_hold_a_photo_back(photos, scan):
    (photos / "fine.xmp").write_bytes(develop_settings(CROP))
    (photos / "fine.jpg.xmp").write_bytes(develop_settings(CROP.replace("0.25", "0.01")))
    assert kinds(scan(photos)[1]["fine.jpg"]) == ("private", ["edited"])


def test_a_conflicting_copy_of_a_photo_keeps_its_own_sidecar(photos, scan):
    name = draw(photos / "a (conflicted copy 2024-01-02).jpg", "public").name
    (photos / f"{name}.supplem.json").write_text('{"trashed": true}')
    assert kinds(scan(photos)[1][name]) == ("private", ["deleted"])


def test_a_pixels_jpeg_and_its_raw_file_are_one_photo_and_neither_is_an_edit(photos, scan):
    jpeg = draw(photos / "PXL_5.RAW-01.MP.COVER.jpg", "public")
    (photos / "PXL_5.RAW-02.ORIGINAL.dng").write_bytes(b"no raw file that can be read")
    assert kinds(scan(photos)[1][jpeg.name]) == ("public", [])
    jpeg.rename(photos / f".trashed-1800000000-{jpeg.name}")
    assert kinds(scan(photos)[1]["PXL_5.RAW-02.ORIGINAL.dng"]) == ("private", ["deleted"])


@pytest.fixture(params=["share", "cover"])
def copy_to(request, photos, model, tmp_path):
    """Copies a photo that a sidecar crops. Gives the status, and the sizes in the output."""

    def copy_to(output):
        flags = [f"--model={model}", f"--workdir={tmp_path}/work", f"--output={tmp_path / output}"]
        status = main([request.param, str(photos), *flags])
        return status, [Image.open(path).size for path in (tmp_path / output).glob("*")]

    workdirs.open_store(tmp_path / "work").close()
    (photos / "fine.xmp").write_bytes(develop_settings(CROP))
    assert copy_to("first") == (0, [(36, 18)])
    return copy_to


def test_no_whole_picture_goes_out_when_its_sidecar_is_cut_off(photos, copy_to, capsys):
    (photos / "fine.xmp").write_bytes(develop_settings(CROP)[:60])
    assert copy_to("first") == (1, [(36, 18)])
    assert "--remove_stale deletes the 1 of them" in capsys.readouterr().out
    (photos / "a duplicate.jpg").write_bytes((photos / "fine.jpg").read_bytes())
    assert copy_to("second")[1] == []


def test_only_a_verdict_after_the_damage_outweighs_it(photos, copy_to, model, tmp_path):
    (photos / "fine.jpg.json").write_text('{"other damage')
    mark(model, tmp_path / "work", [photos / "fine.jpg"], False)
    (photos / "fine.xmp").write_bytes(b"")
    assert copy_to("second")[1] == []
    mark(model, tmp_path / "work", [photos / "fine.jpg"], False)
    assert copy_to("second") == (0, [(48, 36)])


def test_a_copy_stays_cropped_when_its_original_moves_without_its_sidecar(photos, copy_to, capsys):
    (photos / "best").mkdir()
    (photos / "fine.jpg").rename(photos / "best/fine.jpg")
    assert copy_to("first") == (0, [(36, 18)])
    assert "whose crop is gone" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("jpeg", "kind"),
    [(".trashed-1800000000-A.jpg", "deleted"), (".a.jpg", "hidden"), ("Private/a.jpg", "hidden")],
)
def test_a_raw_file_is_put_away_with_its_jpeg(photos, model, jpeg, kind):
    for name in (jpeg, "another year/a.jpg"):
        draw(photos / name, "public")
    for name in ("a.nef", "b.nef", "another year/a.nef"):
        (photos / name).write_bytes(b"no raw file that can be read")
    raws = [x for x in tagkd.Scanner(model).scan(photos) if x.id.endswith(".nef")]
    found = {x.id: [detection["kind"] for detection in x.detections] for x in raws if x.detections}
    assert found == {f"{photos}/a.nef": [kind]}


@pytest.mark.parametrize(
    ("neighbour", "expected"),
    [
        (".trashed-1800000000-_a.jpg", ["deleted"]),
        ("._a.jpg", []),  # macOS's note on `a.jpg`.
        ("._a.jpg.icloud", []),
    ],
)
def test_so_is_a_raw_file_that_is_given_by_its_name(photos, model, neighbour, expected):
    (photos / neighbour).write_bytes((photos / "fine.jpg").read_bytes())
    (photos / "_a.nef").write_bytes(b"no raw file that can be read")
    found = tagkd.Scanner(model).scan_one(photos / "_a.nef")
    assert [detection["kind"] for detection in found.detections] == expected


@pytest.mark.parametrize(
    ("name", "start"), [("fine.jpg.pp3", "[IPTC]"), ("Picasa.ini", "[fine.jpg]")]
)
def test_keywords_of_an_ini_file_in_a_guessed_code_page_need_review(photos, scan, name, start):
    (photos / name).write_bytes(f"{start}\nKeywords=家族;子供;誕生日\n".encode("shift_jis"))
    assert scan(photos)[1]["fine.jpg"]["decision"] == "review"


@pytest.mark.parametrize(
    ("table", "decision"),
    [
        ("file_name,tags\nfine.jpg,семья;дети;день рождения\n".encode("cp1251"), "private"),
        ("file_name,tags\nfine.jpg,家族;子供;誕生日\n".encode("shift_jis"), "review"),
        (b"file_name,tags\nfine.jpg,sky;?????\n", "review"),
        ("file_name,tags\nfine.jpg,sky;b\ufffdb\ufffd\n".encode(), "review"),
        ("file_name,tags\nfine.jpg,sky;ch?teau;château\n".encode(), "public"),
    ],
    ids=["cyrillic", "japanese", "question marks", "replaced", "also whole"],
)
def test_tags_in_another_code_page_or_with_lost_letters(photos, scan, table, decision):
    (photos / "metadata.csv").write_bytes(table)
    assert scan(photos)[1]["fine.jpg"]["decision"] == decision
