import pytest

from tools.record_api import of_function


@pytest.mark.parametrize(
    ("changed", "keeps_the_promises"),
    [
        (lambda path, size=0, new=None, *, strict=False: None, True),
        (lambda path, size=0, *, new=None, strict=False: None, True),
        (lambda path, new=None, size=0, *, strict=False: None, False),
        (lambda path, size=0, *, new, strict=False: None, False),
        (lambda path, size, *, strict=False: None, False),
        (lambda folder, size=0, *, strict=False: None, False),
        (lambda path, size=0: None, False),
    ],
)
def test_the_record_breaks_when_a_released_call_would(changed, keeps_the_promises):
    recorded = set(of_function("read", lambda path, size=0, *, strict=False: None))
    assert (recorded <= set(of_function("read", changed))) == keeps_the_promises
