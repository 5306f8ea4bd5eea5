"""What a QR code or a barcode holds, by its content."""

import re

from tagkd.scan.text import secrets
from tagkd.scan.text.matches import LIKELY, SURE

_BY_START = {
    "password": r"WIFI:|MT:|X-HM://|\w+://[^/\s:]+:[^/\s]+@",
    "key": r"otpauth(-migration)?:|\[Interface\]|[5KL][1-9A-HJ-NP-Za-km-z]{50,51}$|xprv|FIDO:/",
    "ticket": r"M[1-4].{20}.[A-Z\d ]{7}[A-Z]{6}|#UT0\d|OTI0\d",  # A boarding pass, a rail ticket.
    "medical": r"HC1:|shc:/|shlink:/|<MP ",
    "identity": r"(?s)@.{1,4}(ANSI|AAMVA)",  # A North American driving licence.
    "account": r"BCD\r?\n|SPC\r?\n",
    "phone": r"(sms(to)?|facetime):",
}
_WEB_ADDRESS = re.compile(r"(?i)https?://\S+$")
_SECRET_PARAMETER = re.compile(r"(?i)[?&#](\w*token|pass(word|code)?|pwd|secret|key|auth)=")


def secrets_in(content: str) -> dict[str, float]:
    """The score of each kind of secret in a code's content."""
    if kinds := [kind for kind, start in _BY_START.items() if re.match(start, content)]:
        return dict.fromkeys(kinds, SURE)
    if _WEB_ADDRESS.match(content):
        return {"key": LIKELY} if _SECRET_PARAMETER.search(content) else {}
    found = secrets.find(re.split(r"[\r\n;]+", content))
    return {x.kind: x.score for x in sorted(found, key=lambda x: x.score)}
