from hotc_modal.timing import Setup
from tracker.hymamba.benchmark import benchmark


def test_each_case_is_timed_beside_its_peer(tmp_path):
    rows = list(benchmark(Setup(tmp_path, quick=True, rounds=1)))
    assert [row.contender == "hotc-modal" for row in rows] == [False, True] * 4
    assert all(row.seconds > 0 and row.speedup > 0 for row in rows)
