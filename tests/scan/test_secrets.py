"""Secrets and harmless words, as text that has been read."""

import pytest

from benchmarks import drawn_texts
from tagkd.scan.text import payloads, secrets

TEXTS = [x for medium in ("note", "screen") for x in drawn_texts.texts("tuning", medium)]


@pytest.mark.parametrize("text", TEXTS, ids=lambda text: f"{text.kind} {text.language}")
def test_each_kind_is_found_and_harmless_words_are_not(text):
    kinds = {secret.kind for secret in secrets.find(text.text.splitlines())}
    assert text.kind in kinds if text.kind != "harmless" else not kinds


def test_a_checksum_makes_a_number_sure_and_a_misread_digit_does_not_clear_it():
    for kind, number in {
        "account": "DE89370400440532013000",
        "card": "4539 1488 0343 6467",
    }.items():
        (right,), (misread,) = secrets.find([number]), secrets.find([number[:-1] + "1"])
        assert (right.kind, right.score) == (kind, 1.0)
        assert misread.kind == kind and 0.5 <= misread.score < 0.9


def test_a_secret_has_the_rows_that_belong_to_it_and_no_others():
    rows = ["Thank you", "Fragile", "Ship to", "J. Doe", "14 Elm Street", "Springfield, IL 62704"]
    assert [(x.kind, x.rows) for x in secrets.find(rows)] == [("address", range(2, 6))]


@pytest.mark.parametrize(
    ("content", "kinds"),
    [
        ("WIFI:T:WPA;S:attic;P:plum;;", ["password"]),
        ("otpauth://totp/Shop:me?secret=JBSWY3DPEHPK3PXP", ["key"]),
        ("M1EXAMPLE/ANNA        EABC123 YULFRAAC 0834 326J001A0025 100", ["ticket"]),
        (
            "BEGIN:VCARD\nTEL:+49 171 2345678\nEMAIL:j.doe@example.com\nEND:VCARD",
            ["email", "phone"],
        ),
        ("https://example.com/reset?token=77aa", ["key"]),
        ("https://shop.example.com/menu?table=4021337712", []),
        ("Welcome to the museum", []),
    ],
)
def test_the_content_of_a_code(content, kinds):
    assert sorted(payloads.secrets_in(content)) == kinds
