import bz2
import io
import unicodedata

import numpy as np
import pytest
from PIL import Image

from tagkd.core.errors import UserError
from tagkd.data.albums import read_album
from tagkd.data.reader import read_records
from tagkd.data.records import Photo
from tagkd.data.resources.feature_files import read_features
from tagkd.data.tables.yfcc import read_yfcc
from tagkd.media import image_files, images


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_class_folders(tmp_path):
    touch(tmp_path, "train/cat/a.JPG", "train/cat/._a.JPG", "train/cat/Thumbs.db", ".DS_Store")
    touch(tmp_path, "train/loose.png", "train/.cache/x.jpg", "Test/Cat/deep/b.webp")
    assert [(photo.id, photo.label, photo.part) for photo in read_album(str(tmp_path))] == [
        ("Test/Cat/deep/b.webp", "Cat", "test"),
        ("train/loose.png", "", "train"),
        ("train/cat/a.JPG", "Cat", "train"),
    ]


@pytest.mark.parametrize("forms", [("NFC", "NFD"), ("NFD", "NFC")])
def test_a_table_finds_a_photo_whose_accents_are_composed_in_another_way(tmp_path, forms):
    on_disk, listed = (unicodedata.normalize(form, "café.jpg") for form in forms)
    touch(tmp_path, on_disk)
    (tmp_path / "metadata.csv").write_text(f"file_name,tags\n{listed},sea\n", encoding="utf-8")
    assert [(x.id, x.tags) for x in read_album(str(tmp_path))] == [(on_disk, ("sea",))]
    assert [record.id for record in read_records(str(tmp_path))] == [on_disk]


def test_metadata_reports_what_is_absent_and_what_it_does_not_name(tmp_path, caplog):
    touch(tmp_path, "train/in/a.jpg", "train/stray.jpg")
    rows = "id,file_name,label,tags\n1,in\\a.jpg,cat,Sofa;pet\n2,gone.jpg,dog,\n"
    (tmp_path / "train/metadata.csv").write_text(rows)
    (photo,) = read_album(str(tmp_path))
    assert (photo.id, photo.tags, photo.part) == ("train/in/a.jpg", ("sofa", "pet"), "train")
    assert "the folder lacks: 1 ('train/gone.jpg')" in caplog.text
    assert "train/stray.jpg: the table does not name it" in caplog.text
    (tmp_path / "train/metadata.csv").write_text(rows + "3,in/a.jpg,dog,\n")
    with pytest.raises(UserError, match=r"line 4: .* another label"):
        read_album(str(tmp_path))


@pytest.mark.parametrize(("columns", "id_at", "tags_at"), [(23, 0, 8), (25, 1, 10)])
def test_yfcc(tmp_path, columns, id_at, tags_at):
    def line(video):
        fields = ['"x'] * (columns - 1) + [video]
        fields[id_at], fields[tags_at] = "007", "tank+top,a%2Cb,caf%C3%A9"
        return "\t".join(fields) + "\n"

    (tmp_path / "y").write_bytes(bz2.compress((line("0") + line("1")).encode()))
    assert [(r.id, r.tags) for r in read_yfcc(str(tmp_path / "y"))] == [
        ("007", ("tank top", "a,b", "café"))
    ]
    (tmp_path / "y").write_text(line("0") + "a\tb\n")
    with pytest.raises(UserError, match="line 2: 2 columns"):
        list(read_yfcc(str(tmp_path / "y")))


def saved(image, kind, **options):
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()


GREY = Image.new("RGB", (4, 2), (102, 102, 102))


@pytest.mark.parametrize(
    ("image", "kind"),
    [
        (GREY, "WEBP"),
        (GREY.convert("L"), "JPEG"),
        (GREY.convert("P"), "PNG"),
        (GREY.convert("CMYK"), "JPEG"),
        (Image.new("RGBA", (4, 2), (0, 0, 0, 153)), "PNG"),
        (Image.fromarray(np.full((2, 4), 102 * 257, np.uint16)), "PNG"),
        (Image.fromarray(np.full((2, 4), 102 * 257, np.uint16)), "TIFF"),
    ],
)
def test_every_mode_decodes_to_the_same_grey(image, kind):
    np.testing.assert_allclose(images.decode(saved(image, kind)), np.asarray(GREY, int), atol=2)


def test_exif_rotation_and_the_limit_on_pixels(monkeypatch):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert images.decode(saved(GREY, "JPEG", exif=exif)).size == (2, 4)
    monkeypatch.setattr(image_files, "MAX_PIXELS", 7)
    with pytest.raises(images.BadImageError, match="more than 7 pixels"):
        images.decode(saved(GREY, "PNG"))


@pytest.mark.parametrize(
    ("names", "listed", "expected"),
    [
        (["bus/a.jpg", "train/b.jfif"], False, [("bus", ""), ("train", "")]),
        (["seg_test/cat/a.jpg", "seg_train/cat/b.jpg"], False, [("cat", "test"), ("cat", "train")]),
        (["test/cat/a.jpg", "train/dog/b.jpg"], True, [("cat", "test"), ("dog", "train")]),
        (["cat/a.jpg", "train/b.jpg"], True, [("cat", ""), ("train", "")]),
        (["images/a.jpg", "images/b.jpg"], True, [("", ""), ("", "")]),
    ],
)
def test_what_folder_names_mean(tmp_path, names, listed, expected):
    touch(tmp_path, *names)
    if listed:
        (tmp_path / "metadata.csv").write_text(
            "file_name,tags\n" + "".join(f"{n},x\n" for n in names)
        )
    assert [(photo.label, photo.part) for photo in read_album(str(tmp_path))] == expected


def test_names_in_a_feature_file_decide_its_order(tmp_path):
    np.savez(tmp_path / "f.npz", x=[[1], [2]], file_names=["é.jpg".encode(), b"a.jpg"])
    photos = [Photo("a.jpg"), Photo("é.jpg")]
    assert read_features(str(tmp_path / "f.npz"), photos).tolist() == [[2], [1]]
