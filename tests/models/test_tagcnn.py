import numpy as np

from tagkd.privacy.families import tagcnn
from tests.helpers import tiny_job


def test_it_is_kims_network():
    job = tiny_job()
    network = tagcnn.start(job).network
    params, expected = network.params, []
    for ids in network.tokens(job.train.tags[:9]):
        x = np.pad(params["words"]["embedding"][ids], [(0, 4), (0, 0)])
        pooled = [
            np.max(
                [x[i : i + w].ravel() @ params[f"width_{w}"]["kernel"] for i in range(len(ids))], 0
            )
            for w in (3, 4, 5)
        ]
        expected.append(np.concatenate(pooled).clip(0) @ params["classifier"]["kernel"] @ [-1, 1])
    np.testing.assert_allclose(
        network.log_odds(job.train.inputs.take(range(9))), expected, atol=1e-6
    )
