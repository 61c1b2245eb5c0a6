import logging
import os
import subprocess
import sys

from nextread.runtime import WithoutRepeats

SNAPSHOTS_BESIDE_GRPC = """
import concurrent.futures, pathlib, sys, time
from nextread.runtime import prepare_process
prepare_process()
import grpc
from ranking.state.clock import Clock
from serving.snapshots import Snapshot

server = grpc.server(concurrent.futures.ThreadPoolExecutor(1))
channel = grpc.insecure_channel(f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}", [("grpc.enable_http_proxy", 0)])
server.start()
grpc.channel_ready_future(channel).result()
snapshot = Snapshot(pathlib.Path(sys.argv[1]))
for _ in range(40):
    snapshot.begin_saving(Clock())
    while snapshot.poll():
        time.sleep(0.002)
    assert snapshot.problem is None
"""


def test_snapshots_are_saved_beside_an_open_grpc_channel_whatever_the_environment_says(tmp_path):
    env = os.environ | {"GRPC_ENABLE_FORK_SUPPORT": "1"}
    subprocess.run([sys.executable, "-c", SNAPSHOTS_BESIDE_GRPC, tmp_path / "state.npz"], env=env, check=True)


def test_a_warning_is_repeated_only_after_a_while():
    passes = WithoutRepeats().filter
    said = [(0, "down"), (1, "down"), (2, "slow"), (29, "down"), (31, "down")]
    records = [logging.makeLogRecord({"created": s, "msg": text, "levelno": logging.WARNING}) for s, text in said]
    assert list(map(passes, records)) == [True, False, True, False, True]
