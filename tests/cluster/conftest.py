import pytest

from cluster_support import Cluster, lack


@pytest.fixture(scope="session")
def start_cluster(tmp_path_factory):
    pytest.importorskip("nats")
    if reason := lack():
        pytest.skip(reason)
    return lambda *meters: Cluster(tmp_path_factory.mktemp("nats"), meters)


@pytest.fixture(scope="session")
def cluster(start_cluster):
    """Three sound servers, which tests share in turn."""
    with start_cluster("home") as running:
        running.prepare(cluster={"lease_s": 2})
        yield running


@pytest.fixture
def spare(cluster, tmp_path):
    from cluster.spare import Spare  # which needs nats-py

    return Spare(cluster, tmp_path)


@pytest.fixture
def bus(cluster):
    with cluster.listener() as listener:
        yield listener
        for worker in cluster.workers:
            if worker.is_running:
                worker.stop()
