import numpy as np

from tagkd.data import packing


def test_a_batch_by_hand():
    batch = packing.pack([[5, 6], [7], [1, 2, 3, 4, 9]], [[1, 0], [2]], packing.Layout(3, 4, 2))
    assert batch.tokens.tolist() == [[7, 5, 6, 0], [1, 2, 3, 4], [0] * 4]
    assert batch.segments.tolist() == [[0, 1, 1, -1], [0] * 4, [-1] * 4]
    assert batch.positions.tolist() == [[0, 0, 1, 0], [0, 1, 2, 3], [0] * 4]
    assert batch.starts.tolist() == [[0, 1], [0, 0], [0, 0]]
    assert batch.indices.tolist() == [[1, 0], [2, -1], [-1, -1]]


def test_a_pass_holds_each_sequence_once_with_little_padding():
    rng = np.random.default_rng(0)
    lengths = (3 + rng.geometric(1 / 12, 5000)).tolist()
    layout = packing.choose_layout(lengths, batch_size=32, max_tokens=256)
    plans = packing.plan_batches(lengths, layout, rng)
    batches = [packing.pack([[1] * n for n in lengths], plan, layout) for plan in plans]
    indices = np.stack([batch.indices for batch in batches])
    assert sorted(indices[indices >= 0]) == list(range(5000))
    assert np.mean([batch.tokens for batch in batches]) > 0.96
    assert 28 < 5000 / len(batches) < 36
    assert np.mean(np.array(lengths) > layout.length) <= 0.01


def test_rows_follow_the_data_up_to_the_limit():
    assert packing.choose_layout([100] * 9, 32, 256) == packing.Layout(29, 112, 2)
    assert packing.choose_layout([900] * 9, 32, 256).length == 256
