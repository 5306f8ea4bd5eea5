import pytest

from tagkd.core.errors import UserError
from tagkd.core.settings import from_config
from tagkd.data.catalogue import DataSettings
from tagkd.privacy.settings import KdSettings


def test_absent_keys_keep_defaults_and_numbers_take_their_type():
    settings = from_config(KdSettings, {"splits": 2, "distill": {"temperatures": [1, 3]}})
    assert settings.splits == (2,)
    assert repr(settings.distill.temperatures) == "(1.0, 3.0)"
    assert settings.bert == KdSettings().bert


def test_a_dataclass_is_checked_as_a_mapping_is():
    given = KdSettings(models="ngram", data=DataSettings(more_tags="/more.csv"))
    settings = from_config(KdSettings, given)
    assert (settings.models, settings.data.more_tags) == (("ngram",), ("/more.csv",))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"bert": {"epoch": 1}}, r"'bert.epoch' \(did you mean 'epochs'"),
        ({"bert": {"epochs": 1.5}}, "'bert.epochs' must be a whole number"),
        ({"bert": {"epochs": 0}}, "bert.epochs' must be at least 1"),
        ({"tagcnn": {"dropout": 1}}, "tagcnn.dropout' must be at least 0 and below 1"),
        ({"bert": {"learning_rate": float("nan")}}, "finite"),
        ({"bert": 3}, "group of settings"),
        ({"splits": (1, 1)}, "repeats"),
        ({"models": ()}, "empty"),
        ({"distill": {"literal": True}}, "one value"),
    ],
)
def test_bad_settings_are_named(config, message):
    with pytest.raises(UserError, match=message):
        from_config(KdSettings, config)
