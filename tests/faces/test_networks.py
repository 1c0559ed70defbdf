import threading
import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
from scipy.special import expit

from ferlearn.faces import networks


def test_threads_read_their_networks_one_at_a_time(monkeypatch):
    events = []
    barrier = threading.Barrier(4)

    def read_network(buffer):
        events.append("start")
        time.sleep(0.02)
        events.append("stop")

    def load_mesh_network(_):
        barrier.wait()
        networks.load_network(networks.MODEL_DIRECTORY / "face_landmark.tflite")

    monkeypatch.setattr(cv2.dnn, "readNetFromTFLite", read_network)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(load_mesh_network, range(4)))
    assert events == ["start", "stop"] * 4


def test_sigmoid_matches_scipy_at_extreme_logits():
    logits = np.array([-1e4, -5, 0, 0.3, 1e4], np.float32)
    np.testing.assert_allclose(networks.compute_sigmoid(logits), expit(logits), atol=1e-7)
