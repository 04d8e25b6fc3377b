"""The shipped power Doppler job shows the vessels that its example states, and owes that to the SVD filter."""

import numpy as np

from test_jobs import Job


def test_vessels_stand_out_only_after_the_svd_filter(tmp_path):
    job = Job("ultrasound-vessels", tmp_path)

    def contrasts(**changes):
        levels, x, z = job.run(**changes)
        truth = zip(*(job.truth[name] for name in ("x", "z", "slope")), strict=True)
        radii = np.array([abs((z - b) * np.cos(s) + (x[:, None] - a) * np.sin(s)) for a, b, s in truth])
        radii /= job.truth["radius"]
        return [np.median(levels[own < 0.5]) - np.median(levels[radii.min(0) > 2]) for own in radii]

    assert min(contrasts()) > 12
    assert max(contrasts(without="svd_filter")) < 3
