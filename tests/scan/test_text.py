"""Text and codes in photos, read by the real reader. The scene model is the tiny one."""

import dataclasses
import logging

import numpy as np
import pytest
import zxingcpp
from PIL import Image, ImageDraw

import tagkd
from benchmarks.drawn_texts import font
from tagkd.__main__ import main
from tagkd.media.regions import WHOLE
from tagkd.media.tiles import tiles_of
from tagkd.models import ocr
from tagkd.privacy.pixels.model import SceneModel, unit
from tagkd.scan.detectors import faces, scene
from tagkd.scan.detectors.text import TextFacts
from tagkd.scan.models import ScanModels
from tagkd.scan.policy import decide
from tagkd.scan.text import reader
from tests.helpers import snapshot
from tests.pixel_helpers import plain_photo

SECRET = "Note\nDE89 3704 0044\n0532 0130 00"
CORNER = (2100, 1500)


def paper(text, size=18):
    face = font("DejaVuSans", size)
    right, bottom = ImageDraw.Draw(Image.new("L", (1, 1))).textbbox((size, size), text, face)[2:]
    sheet = Image.new("RGBA", (right + size, bottom + size), "white")
    ImageDraw.Draw(sheet).text((size, size), text, "black", face)
    return sheet


def with_paper(sheet, decision="public", size=(2400, 1800), corner=CORNER):
    photo = plain_photo(decision, size)
    photo.paste(sheet, corner, sheet.convert("RGBA"))
    return photo


def of_source(finding, source):
    return [x for x in finding.detections if x["source"] == source]


@pytest.mark.parametrize("angle", [0, 35, 90, 180])
def test_a_small_secret_is_found_at_any_angle_with_its_box(model, angle):
    sheet = paper(SECRET).rotate(angle, Image.Resampling.BICUBIC, expand=True)
    found = tagkd.Scanner(model).scan_one(with_paper(sheet))
    assert (found.decision, found.because) == ("private", ["an account number"])
    ((x, y, width, height),) = [detection["box"] for detection in of_source(found, "text")]
    ink = Image.alpha_composite(Image.new("RGBA", sheet.size, "white"), sheet).convert("L")
    left, top, right, bottom = np.add(ink.point(lambda x: x < 128).getbbox(), CORNER * 2)
    assert x <= left and y <= top and right <= x + width and bottom <= y + height
    assert width * height < 3 * sheet.width * sheet.height


def test_what_was_read_is_in_no_cache_log_or_output(photos, scan, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    with_paper(paper("password: Marzipan42", 30), size=(800, 600), corner=(9, 9)).save(
        photos / "a.png"
    )
    _, rows, notes = scan(photos, f"--report={tmp_path / 'report.html'}")
    assert rows["a.png"]["because"] == ["a password or code"]
    assert 'class="detail"' in (tmp_path / "report.html").read_text()
    written = b"".join(snapshot(tmp_path).values()) + f"{rows}{notes}{caplog.text}".encode()
    assert b"password" in written and b"arzipan" not in written


@pytest.mark.parametrize(("text", "decision"), [("milk, 6 eggs", "public"), (SECRET, "private")])
def test_with_screens_allowed_only_those_with_a_secret_are_flagged(model, text, decision):
    screen = with_paper(paper(text), "review", (1000, 1400), (50, 50))
    assert tagkd.Scanner(model).scan_one(screen).decision != "public"
    assert tagkd.Scanner(model, allow=["screen"]).scan_one(screen).decision == decision


def test_dense_text_that_cannot_be_read_needs_a_person(model, monkeypatch):
    scanner = tagkd.Scanner(model, allow=["screen", "children"])

    def because(line):
        photo = with_paper(paper("\n".join([line] * 4), 22), size=(1200, 900), corner=(40, 40))
        return scanner.scan_one(photo).because

    assert because("Ваше заявление было рассмотрено вчера") == [
        "it has text that could not be read"
    ]
    assert because("The garden looks lovely in the spring") == []
    monkeypatch.setattr(reader, "_MOST_LENGTH", 20)
    assert because("The garden looks lovely in the spring") == [
        "it has text that could not be read"
    ]


@pytest.mark.parametrize(
    ("kind", "content", "because"),
    [
        ("QRCode", "WIFI:T:WPA;S:attic;P:plum;;", ["a password or code"]),
        ("Aztec", "M1EXAMPLE/ANNA        EABC123 YULFRAAC 0834 326J001A0025 100", ["a ticket"]),
        ("QRCode", "https://shop.example.com", []),
    ],
)
def test_a_small_code_is_decoded(model, kind, content, because):
    code = zxingcpp.create_barcode(content, getattr(zxingcpp.BarcodeFormat, kind))
    image = Image.fromarray(np.asarray(code.to_image(scale=4)))
    found = tagkd.Scanner(model).scan_one(with_paper(image))
    assert found.because == because
    assert all(np.allclose(x["box"][:2], CORNER, atol=20) for x in of_source(found, "barcode"))


def test_a_long_picture_is_seen_in_pieces(model):
    long = with_paper(paper(SECRET), size=(400, 4000), corner=(20, 2000))
    long.paste(plain_photo("private", (400, 800)), (0, 3200))
    found = tagkd.Scanner(model).scan_one(long)
    assert {"an account number", "children"} <= set(found.because)
    (piece,) = [x["box"] for x in found.detections if x["kind"] == "children"]
    assert piece[1] > 3000 and piece[1] + piece[3] == 4000


@pytest.mark.parametrize("size", [(1, 60_000), (60_000, 9), (70_000, 1), (1080, 2400), (300, 900)])
def test_the_work_on_a_picture_of_any_shape_is_bounded(model, monkeypatch, size):
    tiles = tiles_of(size)
    covered = np.zeros(size[::-1], bool)
    for left, top, right, bottom in (tile.pixels(size) for tile in tiles):
        covered[top:bottom, left:right] = True
    assert covered.all() and len(tiles) <= 16
    seen, find = [], ocr.find_lines
    monkeypatch.setattr(ocr, "find_lines", lambda x, *rest: seen.append(x.size) or find(x, *rest))
    assert tagkd.Scanner(model).scan_one(plain_photo("public", size)).decision == "public"
    assert all(width * height < 2.2 * reader.OVERVIEW_PIXELS for width, height in seen)


def scene_of(features, facts=TextFacts(), face_logit=-9.0, allowed=()):
    """The bundled scene model's decision on made-up features."""
    logits = np.full((1, 196), -9.0)
    logits[0, 15] = face_logit
    arrays = {"features": features[None], "tiles": np.array([WHOLE]), "faces": logits}
    detector = scene.SceneDetector(ScanModels(SceneModel.load(), None))
    (found,) = detector.detect([None], [{"scene": arrays, "text": {"facts": np.array(facts)}}])
    return decide(found, [], allowed)


def test_a_guess_about_text_gives_way_to_what_was_read_but_not_to_what_was_not():
    prompts = SceneModel.load().prompts
    guess = prompts.concepts["a password or code"][1]
    sign = unit(0.9 * guess + prompts.signs[0])
    assert scene_of(sign).outcome == "private"
    assert "password" not in [x.kind for x in scene_of(sign, TextFacts(read_area=0.2)).reasons]
    assert scene_of(sign, TextFacts(0.2, unread_length=6)).reasons == scene_of(sign).reasons
    letter = prompts.concepts["a letter or form"][0]
    assert scene_of(letter, TextFacts(read_area=0.2)).reasons[0].kind == "document"


def test_a_small_face_needs_review_and_may_be_a_childs():
    model = SceneModel.load()
    landscape = next(x for x in model.prompts.harmless if not model.assess(x[None])[0].reasons)
    assert scene_of(landscape, face_logit=faces.LEAST_LOGIT - 0.1).outcome == "public"
    found = scene_of(landscape, face_logit=9)
    assert found.outcome == "review" and found.reasons[0].region.box((14, 14)) == [0, 0, 3, 3]
    assert scene_of(landscape, face_logit=9, allowed=["face"]).outcome == "review"
    assert scene_of(landscape, face_logit=9, allowed=["face", "children"]).outcome == "public"
    assert faces.probe_for(model) and not faces.probe_for(
        dataclasses.replace(model, image_size=448)
    )


def test_evaluate_measures_a_scan_and_the_label_is_no_evidence(model, tmp_path, capsys):
    names = {"private/kids/a": "private", "private/missed": "public", "public/b": "public"}
    for name, decision in (names | {"public/tv": "review"}).items():
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        plain_photo(decision).save(tmp_path / "photos" / f"{name}.png")
    results = tagkd.evaluate(tmp_path / "photos", model, tmp_path / "run")
    assert results["decisions"]["private"] == {"private": 1, "review": 0, "public": 1, "unknown": 0}
    counts = {x["kind"]: (x["private"]["count"], x["public"]["count"]) for x in results["kinds"]}
    assert counts == {"children": (1, 0), "screen": (0, 1)}
    assert "private/kids" in (tmp_path / "run/report.html").read_text()
    assert main(["evaluate", str(tmp_path / "photos"), f"--model={model}", "--allow=screen"]) == 0
    assert "children" in (printed := capsys.readouterr().out) and "screen" not in printed
