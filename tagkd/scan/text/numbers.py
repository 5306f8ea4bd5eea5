"""Finds secrets that a checksum, a numbering plan or a list of words tells from other text."""

import functools
import re
import unicodedata
from collections.abc import Iterator

import mnemonic
import phonenumbers
from stdnum import iban, luhn
from stdnum.de import idnr
from stdnum.es import dni, nie
from stdnum.fr import nir

from tagkd.scan.text.matches import LIKELY, SURE, Match

# A number may be in groups, and may run over a line's end.
_IBAN = re.compile(r"(?<![A-Za-z])(?=([A-Za-z]{2} ?\d\d(?:[ .-]?\s?[A-Z\d]){11,30}))")
_CARD = re.compile(r"(?<![\d+.,])(?=([2-6]\d{3}(?:[ .-]?\s?\d){10,15}))")
_FOUR_GROUPS = re.compile(r"(?<!\d)[2-6]\d{3}(?:[ -]?\s\d{4}|-\d{4}){3}(?!\d)")
_IDENTITY_NUMBERS = [
    (re.compile(r"(?<!\d)\d\d\.?\d{3}\.?\d{3}[ -]?[A-Za-z]\b"), dni),
    (re.compile(r"\b[XYZ][ -]?\d{7}[ -]?[A-Z]\b"), nie),
    (re.compile(r"(?<!\d)[12](?:\s?\d){14}(?!\d)"), nir),
    (re.compile(r"(?<!\d)\d\d \d{3} \d{3} \d{3}(?!\d)"), idnr),
]
_PHONE = re.compile(r"(?<![\d+.,:/#-])(?=([+(]{0,2}\d(?:[ ./()-]{0,3}\n?\d){8,13}))")
_DATE_OR_HOURS = re.compile(
    r"(?<![\d.])\d\d?([./-])\d\d?\1(?:19|20)\d\d|\d[.:]\d\d ?- ?\d\d?[.:]\d\d|20\d\d-\d\d-\d\d"
)
# How each country writes a number of its own. Another country's is known by its "+".
_NATIONAL = {
    "US": re.compile(r"(?:1[ .-])?\(?\d{3}\)?[ .-]?\s?\d{3}[ .-]\s?\d{4}"),
    "GB": re.compile(r"\(?0\d{2,4}\)?(?:[ -]?\s?\d{3,}){1,2}"),
    "DE": re.compile(r"\(?0\d{2,4}\)?[ /-]{0,3}\s?\d{2,}(?:[\s-]\d{2,}){0,3}"),
    "ES": re.compile(r"[6-9]\d{2}(?:(?:[\s.-]?\d{3}){2}|(?:[\s.-]\d\d){3})|9\d \d{3} \d\d \d\d"),
    "FR": re.compile(r"0\d(?:[ .-]?\s?\d\d){4}"),
}
_OF_A_BUSINESS = (
    phonenumbers.PhoneNumberType.TOLL_FREE,
    phonenumbers.PhoneNumberType.PREMIUM_RATE,
    phonenumbers.PhoneNumberType.SHARED_COST,
)
_WALLET = re.compile(
    r"(?i)seed|recovery|wallet|mnemonic|backup|ledger|wiederherstell|semilla|recuperaci|r[ée]cup"
)
_PHRASE_WORDS = 10  # Of twelve words in a row, as a few are misread. Beside a label, half do.


def _beginnings(number: str) -> Iterator[str]:
    """The number up to each of its groups' ends. What follows it may be another number."""
    return (number[: end.end()] for end in re.finditer(r"\w\b", number))


def _bare(number: str) -> str:
    return re.sub(r"\W", "", number).upper()


def accounts(text: str) -> Iterator[Match]:
    """IBANs. One whose checksum fails may have a misread digit, which hides little."""
    for found in _IBAN.finditer(text):
        if any(iban.is_valid(_bare(x), check_country=False) for x in _beginnings(found[1])):
            yield Match("account", SURE, *found.span(1))
        elif found[1][:2].isupper() and sum(map(str.isdigit, found[1])) >= 16:
            yield Match("account", LIKELY, *found.span(1))


def cards(text: str) -> Iterator[Match]:
    """The numbers of payment cards."""
    for found in _CARD.finditer(text):
        for number in _beginnings(found[1]):
            digits = _bare(number)
            is_whole = not text[found.start(1) + len(number) :][:1].isdigit()
            has_length = len(digits) == (15 if digits[0] == "3" and digits[1] in "47" else 16)
            if is_whole and has_length and luhn.is_valid(digits):
                yield Match("card", SURE, *found.span(1))
    yield from (Match("card", LIKELY, *found.span()) for found in _FOUR_GROUPS.finditer(text))


def identity_numbers(text: str) -> Iterator[Match]:
    """The personal numbers of Spain, France and Germany."""
    for pattern, scheme in _IDENTITY_NUMBERS:
        for found in pattern.finditer(text):
            if scheme.is_valid(_bare(found[0])):
                yield Match("identity", SURE, *found.span())


def phones(text: str) -> Iterator[Match]:
    """Phone numbers, but for those that only a business can have."""
    for found in _PHONE.finditer(text):
        for number in _beginnings(found[1]):
            is_whole = not re.match(r"[.,:]?\d", text[found.start(1) + len(number) :])
            if is_whole and len(_bare(number)) >= 9 and _is_a_persons_phone(number):
                yield Match("phone", SURE, *found.span(1))
                break


def _is_a_persons_phone(number: str) -> bool:
    if _DATE_OR_HOURS.search(number):
        return False
    countries = [name for name, pattern in _NATIONAL.items() if pattern.fullmatch(number)]
    try:
        readings = [
            phonenumbers.parse(number.replace("\n", " "), country)
            for country in ([None] if "+" in number else countries)
        ]
    except phonenumbers.NumberParseException:
        return False
    is_possible = any(map(phonenumbers.is_possible_number, readings))
    return is_possible and not all(phonenumbers.number_type(x) in _OF_A_BUSINESS for x in readings)


def _without_accents(word: str) -> str:
    return unicodedata.normalize("NFKD", word.lower()).encode("ascii", "ignore").decode()


@functools.cache
def _word_lists() -> list[frozenset[str]]:
    languages = ("english", "spanish", "french", "italian", "portuguese")
    return [frozenset(map(_without_accents, mnemonic.Mnemonic(x).wordlist)) for x in languages]


def recovery_phrases(text: str) -> Iterator[Match]:
    """The words of BIP 39, from which a wallet is restored."""
    found = list(re.finditer(r"[^\W\d_]{2,}", text))
    words = [_without_accents(word[0]) for word in found]
    least, among = (5, 6) if _WALLET.search(text) else (_PHRASE_WORDS, 12)
    for listed in _word_lists():
        for start in range(len(words) - least + 1):
            window = words[start : start + among]
            if len(listed.intersection(window)) >= least:
                yield Match("key", SURE, found[start].start(), found[start + len(window) - 1].end())


FINDERS = (accounts, cards, identity_numbers, phones, recovery_phrases)
